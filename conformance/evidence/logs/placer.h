// Places the values of one printout, read in one notation.
#pragma once

#include "conformance/evidence/logs/placement.h"

namespace bittrue {

class Placer {
 public:
  Placer(const Printout& printout, Notation notation, const TensorInfo& tensor,
         const PrintingHabits& habits, ByteSpan expected)
      : printout_(printout),
        heading_(*printout.heading),
        notation_(notation),
        tensor_(tensor),
        expected_(expected),
        size_(SizeOf(tensor.type)),
        printed_(Decode(printout.rows, notation, tensor, habits)),
        count_(printed_.count),
        end_(static_cast<int>(tensor.elements())),
        certain_(count_),
        places_(count_, kUnplaced) {}

  PlacedValues Place();
  bool only_guessed_gaps() const { return only_guessed_gaps_; }

 private:
  static constexpr int kUnplaced = -1;

  bool Agrees(int cell, int64_t element) const;
  int AgreeingFrom(int cell, int element, int most) const;
  bool IsAnchored(int cell, int element) const;
  void Doubt(std::string why);
  LogRow RowOf(int cell) const;
  void SetWindow();
  int UsualLength() const;
  bool IsStatedPrefix() const;
  void JudgeEnd(int reached);
  void GuessGaps();
  void PlaceInOrder();
  void Align();
  bool IsPlainPrefix() const;
  bool IsCutShort() const;
  void DropUncertainErrors();
  void Fill();

  // Where indices, offsets or brackets give the places.
  void PlaceElided();
  std::optional<int64_t> IndexOf(std::string_view label) const;
  bool PlaceByIndex();
  void CheckRanking(const std::vector<int>& cell_at);
  bool PlaceByOffsets();
  bool PlaceChunks(const std::vector<std::pair<std::string_view, int>>& chunks,
                   const std::vector<int64_t>& offsets, int64_t row);
  void FindHoles();

  const Printout& printout_;
  const Heading& heading_;
  Notation notation_;
  const TensorInfo& tensor_;
  ByteSpan expected_;
  size_t size_;
  PrintedValues printed_;
  int count_;            // Of printed values.
  int first_ = 0, end_;  // The elements that were meant to be printed.
  int certain_;          // So many values, from the first, are certainly in their places.
  std::vector<int> places_;
  bool irregular_ = false, only_guessed_gaps_ = false;
  PlacedValues result_;
};

}  // namespace bittrue
