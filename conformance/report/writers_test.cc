#include "conformance/report/writers.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/text.h"

namespace bittrue::report {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

template <class T>
ByteSpan BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

// As "row,column".
std::vector<std::string> HotCells(const HeatMap& map) {
  std::vector<std::string> cells;
  for (int64_t i = 0; i < std::ssize(map.cells); ++i) {
    if (map.cells[i].distance > 0)
      cells.push_back(std::to_string(i / map.columns) + "," + std::to_string(i % map.columns));
  }
  return cells;
}

TEST(DifferenceMap, PlacesAnErrorInEitherLayout) {
  const std::vector<int8_t> expected(24);
  std::vector<int8_t> actual = expected;
  actual[17] = -3;
  DifferenceMap last({"", ElementType::kInt8, {1, 2, 3, 4}}, -1, 1);
  last.Add(BytesOf(expected), BytesOf(actual));
  EXPECT_THAT(HotCells(last.channels()), ElementsAre("1,4"));
  EXPECT_THAT(HotCells(last.plane()), ElementsAre("1,1"));
  EXPECT_EQ(last.histogram().below[2], 1);
  EXPECT_EQ(last.histogram().equal, 23);

  DifferenceMap first({"", ElementType::kInt8, {1, 2, 3, 4}}, -3, 1);
  first.Add(BytesOf(expected), BytesOf(actual));
  EXPECT_THAT(HotCells(first.channels()), ElementsAre("1,5"));
  EXPECT_THAT(HotCells(first.plane()), ElementsAre("1,1"));
}

TEST(DifferenceMap, KeepsOneErrorInALargeTensorAndShrinksAmongMany) {
  const TensorInfo tensor{"", ElementType::kInt8, {1, 70, 70, 100}};
  const std::vector<int8_t> expected(tensor.elements());
  std::vector<int8_t> actual = expected;
  actual.back() = 1;
  DifferenceMap map(tensor, -1, 1);
  map.Add(BytesOf(expected), BytesOf(actual));
  EXPECT_THAT(HotCells(map.channels()), ElementsAre("63,127"));
  EXPECT_THAT(HotCells(map.plane()), ElementsAre("63,63"));
  const DifferenceMap small(tensor, -1, 5000);
  EXPECT_LE((small.channels().cells.size() + small.plane().cells.size()) * 5000, 2'500'000);
}

TEST(DifferenceMap, LeavesUnknownElementsUncompared) {
  const std::vector<int8_t> expected = {1, 2, 3}, actual = {1, 9, 0};
  DifferenceMap map({"", ElementType::kInt8, {3}}, -1, 1);
  map.Add(BytesOf(expected), {});
  EXPECT_FALSE(map.differs());
  map.Add(BytesOf(expected), BytesOf(actual), {true, true, false});
  EXPECT_THAT(HotCells(map.channels()), ElementsAre("1,0"));
  Document document;
  document.rows.push_back({.views = {{"", std::make_shared<DifferenceMap>(map)}}});
  EXPECT_THAT(Html(document), HasSubstr(R"("cells":".z-")"));
}

TEST(DifferenceMap, SeesTheEdgesOfEachType) {
  const std::vector<float> expected = {0.0F, NAN, NAN, 1, 1},
                           actual = {-0.0F, NAN, 1, INFINITY, 1.5};
  DifferenceMap floats({"", ElementType::kFloat32, {5}}, -1, 1);
  floats.Add(BytesOf(expected), BytesOf(actual));
  EXPECT_THAT(HotCells(floats.channels()), ElementsAre("0,0", "2,0", "3,0", "4,0"));
  EXPECT_EQ(floats.histogram().not_finite, 2);
  EXPECT_EQ(floats.histogram().width, 0.5 / 32);
  EXPECT_EQ(floats.histogram().above.back(), 1);

  const std::vector<int64_t> wide = {INT64_MAX, INT64_MIN}, other = {INT64_MAX - 1, INT64_MAX};
  DifferenceMap integers({"", ElementType::kInt64, {2}}, -1, 1);
  integers.Add(BytesOf(wide), BytesOf(other));
  EXPECT_EQ(integers.histogram().below[0], 1);
  EXPECT_EQ(integers.histogram().above.back(), 1);
}

TEST(Legible, SpellsOutWhatXmlForbidsOrHides) {
  EXPECT_EQ(Legible("é 層 😀 <&>"), "é 層 😀 <&>");
  EXPECT_EQ(Legible(std::string("a\0\n\x7f", 4)), R"(a\x00\x0a\x7f)");
  EXPECT_EQ(Legible("\xff\xc0\xbc\xe5\xb1"), R"(\xff\xc0\xbc\xe5\xb1)");  // Stray, overlong, cut.
  EXPECT_EQ(Legible("\xed\xa0\x80\xef\xbf\xbf\xf4\x90\x80\x80\xc2\x9b"),
            R"(\xed\xa0\x80\xef\xbf\xbf\xf4\x90\x80\x80\xc2\x9b)");
}

TEST(Format, NeverRoundsToAWhole) {
  EXPECT_EQ(Format(Cell(0.999996)), "0.999996");
  EXPECT_EQ(Format(Cell(38.12345)), "38.12");
}

std::string MarkdownOf(const std::string& line) {
  Document document;
  document.AddNote(line);
  const std::string text = Markdown(document);
  const size_t start = text.find("\n- ") + 3;
  return text.substr(start, text.find('\n', start) - start);
}

TEST(Markdown, MakesNoMarkupOfText) {
  EXPECT_EQ(MarkdownOf("CONV_2D, by up to 0.5: see model/a.npy"),
            "CONV_2D, by up to 0.5: see model/a.npy");
  EXPECT_EQ(MarkdownOf("![a](b) *c* _d_ `e` |f| $g$ &lt; \\"),
            R"(!\[a\](b) \*c\* \_d\_ \`e\` \|f\| \$g\$ &amp;lt; \\)");
  EXPECT_EQ(MarkdownOf("    - a"), "\\- a");
  EXPECT_EQ(MarkdownOf("12. a"), "12\\. a");
  EXPECT_EQ(MarkdownOf("http://a www.a @a #1"), R"(http\://a www\.a @&#8288;a \#&#8288;1)");
}

TEST(Markdown, FitsACommentAndShowsTheWorstFirst) {
  const std::string text(700, '<');
  Document document{.summary = text, .columns = {{"m", "M"}}};
  for (const Role role : {Role::kFinding, Role::kNote, Role::kListing}) {
    document.sections.insert(document.sections.end(), 50,
                             {Status::kFail, text, std::vector<Part>(50, text), {}, role});
  }
  document.rows.assign(50, {"", "later", Status::kSkipped, "skipped", "", {}, {text}});
  document.rows.push_back({"", "worst", Status::kFail, "failed"});
  const std::string summary = Markdown(document);
  EXPECT_LT(summary.size(), 65536);
  EXPECT_LT(summary.find("| worst"), summary.find("| later"));
  EXPECT_THAT(summary, HasSubstr("more rows not shown"));
}

TEST(Csv, KeepsNumbersAndDisarmsFormulas) {
  Document document{.verdict = "v", .columns = {{"a"}, {"b"}, {"c"}, {"d"}, {"e"}, {"f"}}};
  document.rows.push_back({.cells = {int64_t{-1}, -0.5, std::string("-1+1"), std::string(" @a"),
                                     std::string("a;=b\"")}});
  EXPECT_THAT(Csv(document), HasSubstr(R"(,-1,-0.5,'-1+1,' @a,"a;'=b""",,,v,1)"));
}

TEST(Writers, OnlyPassesAndNotesReadAsPasses) {
  for (const Status status : {Status::kSkipped, Status::kWarning, Status::kInherited,
                              Status::kNoVerdict, Status::kFail}) {
    Document document{.status = status, .columns = {{"errors"}}, .overlay_column = "errors"};
    EXPECT_THAT(Csv(document), HasSubstr("\nverdict,," + std::string(Name(status))));
    document.rows.push_back({.status = status, .result = "r", .cells = {int64_t{0}}, .layer = 3});
    EXPECT_THAT(Junit(document), Not(HasSubstr("system-out")));
    EXPECT_THAT(Markdown(document), Not(HasSubstr("✅")));
    EXPECT_THAT(ModelExplorerOverlay(document), HasSubstr(R"("value": "r")"));
  }
}

TEST(Terminal, LaysSectionsOutInTheirOrder) {
  Table table({"name", ">n"});
  table.Add({"a", "10"});
  Document document;
  document.AddDigest({"heading", ""});
  document.sections.push_back({Status::kFail, "Found", {"here", table}});
  document.sections.push_back({.title = "Why", .parts = {"so"}, .urgency = 1, .run_in = true});
  document.AddNote({"Verdict: bad.", Tone::kBad, "bad"});
  EXPECT_EQ(Terminal(document),
            "heading\n\nFound\n  here\n  name   n\n  a     10\nWhy: so\nVerdict: bad.\n");
  EXPECT_THAT(Terminal(document, {true}), HasSubstr("Verdict: \x1b[1;31mbad\x1b[0m.\n"));
  const std::string summary = Markdown(document);
  EXPECT_THAT(summary, Not(HasSubstr("heading")));
  EXPECT_LT(summary.find("### Why"), summary.find("### Found"));
}

TEST(Terminal, LetsNoTextControlIt) {
  const std::string text = "a\x1b[2J\n\xc2\x9b";
  Table table({"name"});
  table.Add({text});
  const Document document{.sections = {{Status::kFail, text, {{text, Tone::kBad, text}, table}}}};
  const std::string shown = R"(a\x1b[2J\x0a\xc2\x9b)";
  EXPECT_EQ(Terminal(document), shown + "\n  " + shown + "\n  name\n  " + shown + "\n");
}

TEST(Junit, KeepsCasesOfOneNameApart) {
  Document document;
  document.rows.assign(2, {"", "verdict"});
  EXPECT_THAT(Junit(document), HasSubstr(R"(name="verdict #3")"));
}

}  // namespace
}  // namespace bittrue::report
