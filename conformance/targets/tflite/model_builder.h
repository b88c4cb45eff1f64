// Draws a small TFLite model, an operator at a time. Tensors are known by their indices.
#pragma once

#include "conformance/steering/random.h"
#include "formats/graph/model.h"

namespace bittrue::suite {

// What will run the model. Each refuses something that the others take.
enum class Runtime { kLite, kMicro, kNpu };

class ModelBuilder : public Chooser {
 public:
  ModelBuilder(std::string family, int number, ElementType type, Runtime runtime);

  ElementType type() const { return type_; }
  Runtime runtime() const { return runtime_; }
  graph::Subgraph& graph() { return model_->subgraphs[0]; }
  TensorInfo info(int tensor) const { return model_->subgraphs[0].tensors[tensor].info; }
  Affine affine(int tensor) const { return info(tensor).quantization.channels[0]; }

  // Near `scale`. In a quarter of the cases it is a power of two, which makes exact ties common.
  float Scale(double scale);
  // Covers about -reach to reach, or as wide an interval beside it.
  Affine AnyAffine(double reach, ElementType type);
  Affine AnyAffine(double reach) { return AnyAffine(reach, type_); }
  // An operator's fused activation.
  graph::Activation AnyActivation();
  // Most are no multiple of a vector's width.
  int AnyChannels(std::string_view name);
  std::vector<int64_t> AnyValues(int64_t count, Range range);

  int Tensor(ElementType type, const Shape& shape, Quantization quantization = {});
  int Input(const Shape& shape, Affine affine) { return AsInput(Tensor(type_, shape, {{affine}})); }
  int AsInput(int tensor);
  int Constant(ElementType type, const Shape& shape, const std::vector<int64_t>& values,
               Quantization quantization = {});
  // An int32 constant, of one axis unless a shape is given.
  int Integers(const std::vector<int>& values, std::optional<Shape> shape = {});

  // Adds the operator, and gives its outputs their shapes. Returns the first.
  int Apply(graph::Operator op);
  int Apply(const std::string& name, std::vector<int> inputs, Affine output,
            graph::Options options = {});

  // The last operator's outputs are the model's.
  std::shared_ptr<const graph::Model> model() const { return model_; }

 private:
  ElementType type_;
  Runtime runtime_;
  bool powers_of_two_;
  std::shared_ptr<graph::Model> model_;
};

// Half the number of values that the type has.
double HalfRange(ElementType type);

// A family of cases is one operator on each type.
struct Recipe {
  // Where it has cases. 8 is int8, and 16 is int16.
  enum : unsigned { kLite8 = 1, kLiteU8 = 2, kLite16 = 4, kMicro8 = 8, kMicro16 = 16, kNpu = 32 };
  static constexpr unsigned kInt8 = kLite8 | kMicro8;
  static constexpr unsigned kBytes = kInt8 | kLiteU8;
  static constexpr unsigned kCpu = kBytes | kLite16 | kMicro16;
  static constexpr unsigned kAll = kCpu | kNpu;

  std::string op;
  void (*draw)(ModelBuilder& builder, const std::string& op);
  int count = 0;  // On int8. The other types get half as many.
  unsigned places = kAll;
  std::string variant;  // Part of the names of a further family of the operator.
};

std::vector<Recipe> WeightedRecipes();
std::vector<Recipe> SpecialShapeRecipes();
std::vector<Recipe> ElementwiseRecipes();
std::vector<Recipe> LayoutRecipes();

}  // namespace bittrue::suite
