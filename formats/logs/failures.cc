#include "formats/logs/failures.h"

#include <map>
#include <string>
#include <vector>

#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

enum Sense : unsigned {
  kCrash = 1,
  kFailed = 2,    // A failure only beside a kSubject: a radio may fail while the model runs.
  kSubject = 4,   // The model, its runtime or its accelerator.
  kDenial = 8,    // Before a failure's word, it says that there was none, or measures something.
  kSetting = 16,  // After one, it says that a handler or a limit was set up.
  kBoot = 32,
  kForced = 64,
  kStatus = 128,  // The number after it is 0 if all went well.
  kWarmUp = 256,
  kProcess = 512,
  kRegister = 1024,  // It tells of a crash unless it is 0.
  kSetsUp = 2048,    // It starts a line that may name any crash, and ends in a kHandler.
  kHandler = 4096,
};

// Words, and pairs of words joined by '_'. "HardFault" is such a pair.
constexpr std::pair<unsigned, std::string_view> kSenses[] = {
    // Cortex-M and its operating systems, Cortex-A and R, RISC-V, ESP32.
    {kCrash,
     "hard_fault hardfault bus_fault busfault usage_fault usagefault mem_manage memmanage "
     "secure_fault securefault mpu_fault memory_fault access_fault page_fault double_fault "
     "cpu_fault fault_at fault_occurred fault_handler faulting faulted lockup system_halted "
     "locked_up data_abort prefetch_abort synchronous_abort undefined_instruction "
     "guru_meditation error_handler os_error mbedos_error stack_overflow stack_canary "
     "stack_smashing malloc_failed corrupt_heap heap_corruption halting_system exception trap"},
    {kCrash | kRegister, "cfsr hfsr bfar mcause mtval"},
    // Linux, Android, C, C++ and Python.
    {kCrash,
     "panic panicked oops segfault segmentation_fault core_dumped bus_error illegal_instruction "
     "sigsegv sigabrt sigbus sigill sigfpe sigkill fatal abort aborted aborting killed "
     "of_memory terminate_called double_free address_sanitizer backtrace traceback call_trace "
     "invalid_pointer invalid_next corrupted_top corrupted_size corrupted_double runtime_error "
     "bad_alloc oom unhandled_interrupt unhandled_irq ecc_error "
     "assert assertion crash crashed unrecoverable hung deadlock"},
    // Watchdogs that bite, and TFLite Micro's own messages.
    {kCrash,
     "watchdog_timeout watchdog_expired watchdog_triggered watchdog_got watchdog_fired "
     "watchdog_bite wdt_timeout wdt_expired brownout_detector find_op not_true lite_error"},
    {kFailed,
     "fail fails failed failing failure error errors err fault timeout timed_out cannot unable "
     "could_not too_small not_supported unsupported insufficient mismatch mismatches mismatched "
     "hang stalled not_complete not_finish incomplete differs differ wrong incorrect invalid "
     "ok_false success_false passed_false nok ko unsuccessful cancelled canceled corrupted "
     "not_responding not_match t_match of_range of_bounds"},
    {kSubject,
     "invoke invocation inference infer allocate allocation alloc tensor tensors arena node op "
     "operator layer kernel model interpreter npu ethos ethosu delegate tflite tflm lite litert "
     "executorch execution execute method forward job tidl network nn output prepare eval "
     "classifier predict run selftest self_test test_failed tests_failed ai inferences outputs "
     "result results accelerator classification verification validation dma"},
    {kDenial,
     "no not without zero 0 max maximum mean average avg abs absolute squared relative "
     "quantization quantisation reconstruction rounding rms disable disabled enable "
     "enabling installing registering setting set on upon last previous ignoring class label "
     "keyword may"},
    {kSetting,
     "enabled disabled installed registered initialized initialised ready armed set "
     "configured none off rate reporter reporting threshold tolerance bound margin "
     "stats table vector vectors level is_0 count_0 counter_0 code_0 status_0 0 ms sec"},
    {kBoot, "boot booting reboot rebooting rst reset restart restarting esp_rom power_on poweron"},
    {kForced, "watchdog wdt iwdg wwdg brownout brown_out sw_cpu"},
    {kStatus, "status returned returns ret rc code result_code"},
    {kProcess,
     "exit exited invoke inference allocate_tensors execute classifier invocation forward "
     "lite_status"},
    {kSetsUp, "enabling enabled installing installed registering registered configuring press"},
    {kHandler, "handler handlers hook hooks exceptions faults traps abort"},
    {kWarmUp, "warm_up warmup warming_up dummy_run dummy_inference"}};

unsigned SenseOf(const std::string& words) {
  static const auto kTable = [] {
    std::map<std::string_view, unsigned> table;
    for (const auto& [sense, list] : kSenses) {
      for (const std::string_view each : SplitAt(list, " ")) table[each] |= sense;
    }
    return table;
  }();
  const auto found = kTable.find(words);
  return found == kTable.end() ? 0 : found->second;
}

// In lower case, and apart at each change to upper case. Zero in any form is "0".
std::vector<std::string> WordsOn(std::string_view line) {
  std::vector<std::string> words;
  for (size_t at = 0, end = 0; at < line.size(); at = end) {
    end = at + 1;
    if (IsDigit(line[at])) {
      const bool hex = line.substr(at).starts_with("0x");
      end = line.find_first_not_of(hex ? "0123456789abcdefABCDEFx" : "0123456789.", at);
      // Rows of numbers count for one.
      const char* number = ConsistsOf(line.substr(at, end - at), "0x.") ? "0" : "1";
      if (words.empty() || !IsDigit(words.back()[0])) words.emplace_back(number);
    } else if (IsLetter(line[at])) {
      while (end < line.size() && IsLetter(line[end]) && (line[end - 1] < 'a' || line[end] > 'Z'))
        ++end;
      for (char& c : words.emplace_back(line.substr(at, end - at))) c |= ' ';
    }
  }
  return words;
}

}  // namespace

Incident IncidentOn(std::string_view line) {
  // ExecuTorch's runner prints a truth value there.
  if (Contains(line, "executorch") && Trimmed(line).ends_with("Model run: 0"))
    return Incident::kFailure;
  const std::vector<std::string> words = WordsOn(line);
  // Of the word at i, and of the pair that starts there.
  std::vector<unsigned> single(words.size() + 3), paired(words.size() + 3);
  unsigned all = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    single[i] = SenseOf(words[i]);
    if (i + 1 < words.size()) paired[i] = SenseOf(words[i] + "_" + words[i + 1]);
    all |= single[i] | paired[i];
  }
  if (all == 0 || ((single[0] & kSetsUp) != 0 && (single[words.size() - 1] & kHandler) != 0 &&
                   line.find_first_of("._") == std::string_view::npos))
    return Incident::kNone;
  // "FAIL" and "mismatch: 1 of 12" can only speak of the run.
  size_t others = 0;
  for (size_t i = 0; i < words.size(); ++i)
    others += (single[i] & kFailed) == 0 && !IsDigit(words[i][0]) && words[i] != "of" ? 1 : 0;
  if (others == 0) all |= kSubject;
  const bool is_cause = (all & kBoot) != 0 && (Contains(line, "eason") || Contains(line, "ause") ||
                                               Contains(line, "rst") || Contains(line, "ast "));
  unsigned standing = 0;
  bool bad_status = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const unsigned sense = single[i] | paired[i];
    const size_t after = i + ((paired[i] & (kCrash | kFailed)) != 0 ? 2 : 1);
    const auto sets = [&](size_t k) { return ((single[k] | paired[k]) & kSetting) != 0; };
    // "timeout: 500 ms" and "HardFault handler installed" are settings. "layer 0 failed" and
    // "exception 0" are failures.
    const bool passed_over =
        after < words.size() &&
        (words[after] == "1" ? words[after - 1] == "timeout" : words[after] != "0");
    const bool zero_after = after < words.size() && words[after] == "0";
    const bool set_up =
        (sets(after) && !(zero_after && (sense & (kCrash | kRegister)) == kCrash)) ||
        (passed_over && sets(after + 1) && words[after + 1] != "0" &&
         (words[after] == "1" || words[after + 1].size() > 2));
    const bool an_index =
        i > 1 && words[i - 1] == "0" && (single[i - 2] & kSubject) != 0 && words[i] != "errors";
    const bool denied = i > 0 && (single[i - 1] & kDenial) != 0 && !an_index;
    standing |= !denied && !set_up ? sense : set_up ? 0 : sense & kForced;
    bad_status |= (sense & kStatus) != 0 && i + 1 < words.size() && words[i + 1] == "1";
  }
  if (is_cause && (standing & (kForced | kCrash)) != 0) return Incident::kForcedReset;
  if ((standing & kCrash) != 0 || ((standing & kFailed) != 0 && (all & kSubject) != 0) ||
      (bad_status && (all & kProcess) != 0))
    return Incident::kFailure;
  if ((all & kBoot) != 0)
    return (standing & kForced) != 0 ? Incident::kForcedReset : Incident::kReset;
  return (all & kWarmUp) != 0 ? Incident::kWarmUp : Incident::kNone;
}

}  // namespace bittrue
