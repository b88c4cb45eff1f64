#include "formats/dumps/hex_records.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue {
namespace {

// DOS tools end a file with Ctrl-Z.
std::string_view RecordText(const TextLine& line) {
  const std::string_view text = Trimmed(line.text, " \t\x1A");
  const bool comment = text.starts_with('#') || text.starts_with(';') || text.starts_with("//");
  return comment ? "" : text;
}

struct HexRecord {
  std::optional<int> motorola_type;
  Bytes fields;  // From the count to the checksum.

  // Intel counts the data, and Motorola all that follows the count.
  size_t counted_bytes() const { return fields[0] + (motorola_type ? 1 : 5); }
  uint8_t right_checksum() const {
    const int sum = std::accumulate(fields.begin(), fields.end() - 1, 0);
    return static_cast<uint8_t>(motorola_type ? ~sum : -sum);
  }
  bool sound() const {
    return counted_bytes() == fields.size() && right_checksum() == fields.back();
  }
};

std::optional<HexRecord> SplitHexRecord(std::string_view text) {
  if (text.size() < 10) return std::nullopt;
  HexRecord record;
  if (IsOneOf(text[0], "Ss") && IsDigit(text[1])) {
    record.motorola_type = text[1] - '0';
  } else if (text[0] != ':') {
    return std::nullopt;
  }
  for (text.remove_prefix(record.motorola_type ? 2 : 1); !text.empty(); text.remove_prefix(2)) {
    const std::optional<uint8_t> byte = ParseWhole<uint8_t>(text.substr(0, 2), 16);
    if (text.size() < 2 || !byte) return std::nullopt;
    record.fields.push_back(*byte);
  }
  return record;
}

uint64_t BigEndianNumber(ByteSpan bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), uint64_t{0},
                         [](uint64_t high, uint8_t byte) { return high << 8 | byte; });
}

class HexRecordReader {
 public:
  void Read(std::string_view text, int line) {
    line_ = line;
    const std::optional<HexRecord> record = SplitHexRecord(text);
    if (!record) Fail("expected an Intel HEX record or an S-record, found '{}'", Snippet(text));
    Require(!ended_, "expected nothing after the end record, found '{}'", Snippet(text));
    Require(record->counted_bytes() == record->fields.size(),
            "expected a record of {} bytes, as its count says, found {}", record->counted_bytes(),
            record->fields.size());
    Require(record->sound(), "expected the checksum {:02X}, found {:02X}", record->right_checksum(),
            record->fields.back());
    const bool motorola = record->motorola_type.has_value();
    Require(motorola_.value_or(motorola) == motorola, "Intel HEX and S-records are mixed");
    motorola_ = motorola;
    const ByteSpan body = ByteSpan(record->fields).subspan(1, record->fields.size() - 2);
    record->motorola_type ? ReadMotorola(*record->motorola_type, body) : ReadIntel(body);
  }

  std::vector<HexSegment> Finish() {
    // Some tools write no S7 to S9 without a start address. A last count shows as well that nothing
    // was lost.
    Require(ended_ || counted_, "line {}: expected an end record after it; the file is cut short",
            line_);
    Require(!pieces_.empty(), "expected records with data, found none");
    std::ranges::stable_sort(pieces_, {}, &Piece::address);
    std::vector<HexSegment> segments;
    for (size_t k = 0; k < pieces_.size(); ++k) {
      const Piece& piece = pieces_[k];
      const uint64_t next = k == 0 ? 0 : pieces_[k - 1].address + pieces_[k - 1].bytes;
      if (piece.address < next) {
        Fail("line {}: address 0x{:X} is also given on line {}", piece.line, piece.address,
             pieces_[k - 1].line);
      }
      if (k == 0 || piece.address > next) segments.push_back({piece.address, {}, piece.line});
      const ByteSpan bytes = ByteSpan(data_).subspan(piece.offset, piece.bytes);
      segments.back().data.insert(segments.back().data.end(), bytes.begin(), bytes.end());
    }
    return segments;
  }

 private:
  struct Piece {
    uint64_t address;
    size_t offset, bytes;  // In `data_`.
    int line;
  };

  void Add(uint64_t address, ByteSpan bytes) {
    ++data_records_;
    if (bytes.empty()) return;
    pieces_.push_back({address, data_.size(), bytes.size(), line_});
    data_.insert(data_.end(), bytes.begin(), bytes.end());
  }

  void ReadIntel(ByteSpan body) {
    enum { kData, kEnd, kSegment, kSegmentStart, kLinear, kLinearStart };
    constexpr std::array<size_t, 6> kLengths = {0, 0, 2, 4, 2, 4};
    const int type = body[2];
    const ByteSpan data = body.subspan(3);
    Require(type <= kLinearStart, "expected a record type from 00 to 05, found {:02X}", type);
    Require(type == kData || data.size() == kLengths[type],
            "expected {} bytes in a record of type {:02X}, found {}", kLengths[type], type,
            data.size());
    if (type == kData) {
      const uint64_t offset = BigEndianNumber(body.first(2));
      // The specification wraps it round, and many tools do not.
      Require(!segmented_ || offset + data.size() <= 1 << 16,
              "it runs past the end of its segment");
      Add(base_ + offset, data);
    } else if (type == kSegment || type == kLinear) {
      segmented_ = type == kSegment;
      base_ = BigEndianNumber(data) << (segmented_ ? 4 : 16);
    }
    ended_ = type == kEnd;
  }

  // S0 is a title, S1 to S3 are data, S5 and S6 count those, and S7 to S9 end the file.
  void ReadMotorola(int type, ByteSpan body) {
    constexpr std::array<size_t, 10> kAddressBytes = {2, 2, 3, 4, 0, 2, 3, 4, 3, 2};
    const size_t width = kAddressBytes[type];
    Require(width > 0, "S4 is no type of record");
    Require(body.size() >= width, "expected an address of {} bytes in S{}", width, type);
    Require(type <= 3 || body.size() == width, "expected no data in S{}", type);
    const uint64_t address = BigEndianNumber(body.first(width));
    if (type >= 1 && type <= 3) Add(address, body.subspan(width));
    counted_ = type == 5 || type == 6;
    Require(!counted_ || address == data_records_,
            "it counts {} records of data, but {} precede it", address, data_records_);
    ended_ = type >= 7;
  }

  Bytes data_;
  std::vector<Piece> pieces_;
  std::optional<bool> motorola_;
  uint64_t base_ = 0, data_records_ = 0;
  int line_ = 0;
  bool segmented_ = false, counted_ = false, ended_ = false;
};

}  // namespace

bool HasHexRecords(ByteSpan head) {
  // A sound record further down gives away a file whose first is damaged.
  int lines = 0;
  bool found = false;
  ForEachLine(AsText(head).substr(0, 1 << 12), [&](const TextLine& line) {
    const std::string_view text = RecordText(line);
    if (text.empty() || ++lines > 3) return;
    const std::optional<HexRecord> record = SplitHexRecord(text);
    found |= record && record->sound();
  });
  return found;
}

std::vector<HexSegment> ReadHexSegments(std::string_view text) {
  HexRecordReader reader;
  ForEachLine(text, [&](const TextLine& line) {
    const std::string_view record = RecordText(line);
    if (record.empty()) return;
    AtPlace(fmt::format("line {}", line.number), [&] { reader.Read(record, line.number); });
  });
  return reader.Finish();
}

Bytes ReadHexRecords(std::string_view text) {
  std::vector<HexSegment> segments = ReadHexSegments(text);
  if (segments.size() > 1) {
    Fail("line {}: no record holds 0x{:X} to 0x{:X}, just below it", segments[1].line,
         segments[0].address + segments[0].data.size(), segments[1].address - 1);
  }
  return std::move(segments[0].data);
}

}  // namespace bittrue
