// Where the values on a line of a log begin and end.
#pragma once

#include <string>
#include <vector>

namespace bittrue {

// Without the characters that a hexdump repeats its bytes as.
std::string_view WithoutGutter(std::string_view line);

// Where the line's last run of numbers starts, after any offset; its size if there is none.
size_t StartOfValues(std::string_view line);

// The form of what precedes a row's values, which all rows of one printer share.
std::string ShapeOfLead(std::string_view lead);

// The last two numbers in it.
std::vector<std::string> LabelsIn(std::string_view lead);

}  // namespace bittrue
