// What `inspect` shows of C7x nets, descriptors and folders.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/c7x/inspection.h"
#include "conformance/report/document.h"
#include "conformance/report/dot.h"

namespace bittrue::c7x {

nlohmann::ordered_json ToJson(const Inspection& inspection);
report::Document ToDocument(const Inspection& inspection);
Diagram DiagramOf(const Inspection& inspection);

}  // namespace bittrue::c7x
