#include "sim/graph/arithmetic.h"

#include <gmock/gmock.h>

#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

// Lowers one int8 operator with a single input.
Program LowerOne(const std::string& name, const Arithmetic& arithmetic) {
  const Tensor tensor{{"", ElementType::kInt8, {2}, {{Affine()}}}};
  Model model;
  model.subgraphs.push_back({{tensor, tensor}, {{name, 1, {0}, {1}}}, {0}, {1}});
  Program program;
  Lowering lowering{model, arithmetic, program};
  Graph graph(lowering, 0, 0);
  graph.BindInput(0, {2});
  graph.LowerOperators();
  return program;
}

TEST(Overrides, WhatOneDeclinesGoesToTheNextAndAtLastToTheReference) {
  std::string asked;
  const auto ask = [&](char who, bool takes) {
    return [&asked, who, takes](Op& op) {
      asked += who;
      if (takes) LowerAsReference(op);
      return takes;
    };
  };
  Arithmetic first;
  first.overrides = {{"RELU", ask('a', true)}, {"RELU6", ask('b', false)}};
  Arithmetic second = Over(first);
  second.overrides = {{"RELU", ask('c', false)}, {"ABS", ask('d', true)}, {"*", ask('*', false)}};
  for (const auto& [name, order] : {std::pair{"RELU", "c*a"}, {"RELU6", "*b"}, {"ABS", "d"}}) {
    asked.clear();
    EXPECT_EQ(LowerOne(name, second).steps.size(), 1U) << name;
    EXPECT_EQ(asked, order) << name;
  }
}

TEST(Overrides, ABaseRoundsByTheRulesOfTheChosenArithmetic) {
  std::optional<Rounding> seen;
  Arithmetic first;
  first.overrides = {{"QUANTIZE", When(IsQuantized, [&](Op& op) {
                        const Requantization layer = DescribeRequantization(op);
                        seen = layer.stage.rounding;
                        op.Emit(layer);
                      })}};
  first.review = [](const Op& op) { op.Qualify(Basis::kConfirmed, "reviewed"); };
  Arithmetic second = Over(first);
  second.rules.quantize.rounding = Rounding::kTruncate;
  second.basis = Basis::kDocumented;
  const Program program = LowerOne("QUANTIZE", second);
  EXPECT_EQ(seen, Rounding::kTruncate);
  EXPECT_EQ(program.layers[0].basis, Basis::kDocumented);
  EXPECT_THAT(program.warnings, ::testing::ElementsAre("layer 0 (QUANTIZE): reviewed"));
}

}  // namespace
}  // namespace bittrue::graph
