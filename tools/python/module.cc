// The extension module, which only bittrue/*.py calls. It takes dictionaries of keywords and NumPy
// arrays, calls the C++ library, and gives Python's values and errors. bittrue/_core.pyi has its
// types. Nothing long runs with the GIL held.
#include <nanobind/ndarray.h>

#include <chrono>

#include "base/include/bittrue/conformance.h"
#include "formats/tflite/reader.h"
#include "sim/load/model_file.h"
#include "tools/api/commands/commands.h"
#include "tools/api/commands/loading.h"
#include "tools/api/errors.h"
#include "tools/python/requests.h"
#include "tools/python/values.h"

namespace bittrue::python {
namespace {

template <class Action>
auto WithoutGil(Action action) {
  const nb::gil_scoped_release released;
  return action();
}

void TranslateError(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const std::exception& error) {
    const nb::object error_type = nb::module_::import_("bittrue.errors").attr(type);
    PyErr_SetObject(error_type.ptr(), ToPython(error.what()).ptr());
  };
  try {
    api::WithPublicErrors([&] { std::rethrow_exception(thrown); });
  } catch (const api::UnsupportedError& error) {
    raise("UnsupportedError", error);
  } catch (const api::InputError& error) {
    raise("InputError", error);
  }
}

// It also lets Ctrl-C end a job. The GIL may be slow to get, so it is seldom asked for.
api::Progress ProgressOf(nb::handle callback) {
  using Clock = std::chrono::steady_clock;
  return [callback, next = Clock::now()](int64_t done, int64_t total) mutable {
    if (done < total && Clock::now() < next) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!callback.is_none()) callback(done, total);
    next = Clock::now() + std::chrono::milliseconds(100);
  };
}

template <class Request, api::Report (*kJudge)(const Request&, const api::Progress&)>
api::Report Judge(const nb::dict& options, nb::handle progress, nb::handle parts) {
  auto request = RequestOf<Request>(options);
  if constexpr (requires { request.parts; }) {
    if (!parts.is_none()) {
      request.parts = [parts] {
        const nb::gil_scoped_acquire held;
        std::vector<std::string> results;
        Convert(parts(), results);
        return results;
      };
    }
  }
  return WithoutGil([&] { return kJudge(request, ProgressOf(progress)); });
}

template <class Request>
nb::bytes RunPart(const nb::dict& options, int index, int count) {
  const auto request = RequestOf<Request>(options);
  const std::string part = WithoutGil([&] { return api::RunPart(request, index, count); });
  return nb::bytes(part.data(), part.size());
}

std::vector<api::Array> ArraysOf(const nb::list& values) {
  std::vector<api::Array> arrays;
  Convert(values, arrays);
  return arrays;
}

// The bytes in place, which keep their session alive.
nb::object BytesIn(nb::handle session, const api::Array& array) {
  static uint8_t nothing = 0;
  void* data = array.bytes == 0 ? &nothing : const_cast<void*>(array.data);
  return nb::cast(nb::ndarray<nb::numpy, uint8_t>(data, {array.bytes}, session));
}

void DefineModel(nb::module_& module) {
  using api::Model;
  nb::class_<Model>(module, "Model")
      .def("__init__",
           [](Model* self, const nb::dict& given, const nb::list& first_frame) {
             const auto options = RequestOf<api::ModelOptions>(given);
             const std::vector<api::Array> arrays = ArraysOf(first_frame);
             WithoutGil([&] { new (self) Model(options, arrays); });
           })
      .def("target", [](const Model& self) { return ToPython(self.target()); })
      .def("arithmetic", [](const Model& self) { return ToPython(self.arithmetic()); })
      .def("inputs", [](const Model& self) { return ToPython(self.inputs()); })
      .def("outputs", [](const Model& self) { return ToPython(self.outputs()); })
      .def("layers", [](const Model& self) { return ToPython(self.layers()); })
      .def("tensors", [](const Model& self) { return ToPython(self.tensors()); })
      .def("find",
           [](const Model& self, nb::handle key) { return ToPython(self.Find(KeyOf(key))); })
      .def("stateful", &Model::stateful)
      .def("count_frames",
           [](const Model& self, const nb::list& arrays) {
             return self.CountFrames({.input_arrays = ArraysOf(arrays)});
           })
      .def("read_inputs", [](const Model& self, const nb::dict& given) {
        const auto options = RequestOf<api::InputOptions>(given);
        nb::list inputs;
        for (const Bytes& data : WithoutGil([&] { return self.ReadInputs(options); }))
          inputs.append(nb::bytearray(data.data(), data.size()));
        return inputs;
      });
}

void DefineSession(nb::module_& module) {
  using api::Session;
  nb::class_<Session>(module, "Session")
      .def(nb::init<const api::Model&>())
      .def("set_input",
           [](Session& self, size_t k, nb::handle value) {
             api::Array array;
             Convert(value, array);
             self.SetInput(k, array);
           })
      .def("run",
           [](Session& self, bool trace) {
             WithoutGil([&] { trace ? self.Trace() : self.Run(); });
             return self.Hazards().size() + self.Warnings().size();
           })
      .def("reset_state", &Session::ResetState)
      .def("view", [](nb::pointer_and_handle<Session> self,
                      nb::handle key) { return BytesIn(self.h, self.p->Read(KeyOf(key))); })
      .def("scale",
           [](const Session& self, nb::handle key) {
             const std::optional<double> scale = self.Scale(KeyOf(key));
             return scale ? ToPython(*scale) : nb::none();
           })
      .def("hazards", [](const Session& self) { return ToPython(self.Hazards()); })
      .def("warnings", [](const Session& self) { return ToPython(self.Warnings()); });
}

void DefineJudging(nb::module_& module) {
  using api::Report;
  nb::class_<Report>(module, "Report")
      .def("status", [](const Report& self) { return static_cast<int>(self.status()); })
      .def("messages", [](const Report& self) { return ToPython(self.messages()); })
      .def("text", [](const Report& self) { return ToPython(self.Text()); })
      .def("json", [](const Report& self) { return ToPython(self.Json()); })
      .def("render", [](const Report& self, const char* format) {
        return ToPython(WithoutGil([&] { return self.Render(format); }));
      });
  const auto define = [&](const char* name, auto judge) {
    module.def(name, judge, nb::arg(), nb::arg().none(), nb::arg().none());
  };
  define("compare", Judge<api::CompareRequest, api::Compare>);
  define("verify", Judge<api::VerifyRequest, api::Verify>);
  define("accuracy", Judge<api::AccuracyRequest, api::MeasureAccuracy>);
  define("run_suite", Judge<api::SuiteRequest, api::RunSuite>);
  module.def("check", [](const nb::dict& options) {
    const auto request = RequestOf<api::CheckRequest>(options);
    return WithoutGil([&] { return api::Check(request); });
  });
  module.def("accuracy_part", RunPart<api::AccuracyRequest>);
  module.def("suite_part", RunPart<api::SuiteRequest>);
}

// None for a model that is no .tflite file.
nb::object ReadStoredModel(const nb::dict& given) {
  const auto options = RequestOf<api::ModelOptions>(given);
  if (options.content.empty() && std::filesystem::is_directory(options.model)) return nb::none();
  return InFile(options.model, [&] {
    const auto model = WithoutGil([&] {
      Bytes file = commands::HasStreamOptions(options) ? Bytes() : ReadModelFile(options);
      return tflite::HasIdentifier(file) ? tflite::ReadModel(std::move(file)) : nullptr;
    });
    return model ? ToPython(*model) : nb::none();
  });
}

}  // namespace
}  // namespace bittrue::python

NB_MODULE(_core, module) {
  using namespace bittrue::python;
  nb::set_leak_warnings(false);  // A notebook or a test runner may hold models until it exits.
  nb::register_exception_translator(TranslateError);
  module.def("version", [] { return ToPython(bittrue::api::Version()); });
  module.def("set_limits", [](const char* settings) { bittrue::api::SetLimits(settings); });
  module.def("arithmetics", [] {
    return ToPython(bittrue::commands::Execute(bittrue::commands::ArithmeticsRequest(), {}).json());
  });
  module.def("read_stored_model", ReadStoredModel);
  DefineModel(module);
  DefineSession(module);
  DefineJudging(module);
}
