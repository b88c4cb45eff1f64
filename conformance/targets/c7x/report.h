// What `inspect` shows of C7x nets, descriptors and folders.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "conformance/report/dot.h"
#include "conformance/targets/c7x/inspection.h"

namespace bittrue::c7x {

nlohmann::ordered_json ToJson(const Inspection& inspection);
report::Document ToDocument(const Inspection& inspection);
Diagram DiagramOf(const Inspection& inspection);

}  // namespace bittrue::c7x
