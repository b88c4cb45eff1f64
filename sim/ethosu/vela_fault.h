// A way in which releases of Vela are known to depart from the source model, by mistake or by
// design.
#pragma once

#include <string>

namespace bittrue::ethosu {

struct VelaFault {
  const char* id;
  // The minor releases in which each core was seen to have it, as in "3.0-3.9, 4.1". Or empty.
  const char *python_core, *regor;
  const char* when;     // What in a model brings it about.
  const char* summary;  // What the stream does.
  // What a user can do besides changing the release, as a sentence. Or empty.
  const char* remedy = "";
};

// "It was seen in Vela 3.6 to 4.4 with the Python core. Compile with Vela 4.5 or later."
std::string ReleasesAndRemedy(const VelaFault& fault);

}  // namespace bittrue::ethosu
