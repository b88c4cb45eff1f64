# A thin front to the CMake presets. docs/architecture.md lists the targets.
DEMO := examples/ethosu_board
ORACLES := build/oracles/bin/python
EXECUTORCH := build/executorch/bin/python
ONNX := build/onnx/bin/python
RUNTIMES := xnnpack tflite-optimized litert-2.4 litert-2.4-optimized litert-2.4-xnnpack \
            litert-2.4-optimized-arm64 litert-2.4-xnnpack-arm64 litert-2.4-xnnpack-armv8.0
PYTHON := $(CURDIR)/build/python/bin/python
CORPUS ?= $(BITTRUE_DATA)/tflite/corpus

.PHONY: all demo setup docs lint benchmark benchmark-onnx benchmark-tosa coverage wheel deb clean \
        build-sanitize build-threads \
        test test-arm test-c7x test-clean-system test-damage test-faults test-flips test-full test-fuzz \
        test-install test-edit test-ethosu test-executorch test-oracles test-page test-python test-sanitize \
        test-sanitize-all test-threads test-onnx test-tosa test-vela test-verdict

all: setup
	cmake --build --preset release --target bittrue

setup:
	@tools/install_packages.sh build
	@cmake --preset release --log-level=WARNING >/dev/null

# The board in this log has a fault, so the comparison is expected to exit 1.
demo: all
	build/bittrue compare $(DEMO)/model_vela.tflite $(DEMO)/uart.log -i $(DEMO)/input.bin \
	  --source $(DEMO)/model.tflite; test $$? -eq 1

test: setup
	cmake --build --preset release
	ctest --preset release --parallel $(shell nproc)

# In a unit, one file's includes hide those that another lacks.
test-edit: setup
	cmake --preset edit --log-level=WARNING >/dev/null
	cmake --build --preset edit

test-arm: all
	@tools/install_packages.sh arm firmware
	python3 -B -m tools.firmware.firmware_test
	cmake --preset aarch64 --log-level=WARNING >/dev/null
	cmake --build --preset aarch64
	ctest --preset aarch64

test-sanitize: build-sanitize
	ctest --preset sanitize-short --parallel $(shell nproc)
	python3 -B -m tools.fuzz.run --runs 2000

test-sanitize-all: build-sanitize
	ctest --preset sanitize --parallel $(shell nproc) --timeout 3600

test-fuzz: build-sanitize
	python3 -B -m tools.fuzz.run --seconds 600

test-threads: build-threads
	ctest --preset threads
	build-threads/bittrue suite run vectors --jobs 4

test-ethosu: build-sanitize
	BITTRUE_ALL_MODELS=1 BITTRUE_PROGRAM=build-sanitize/bittrue python3 -B tools/tests/cli_ethosu_data_test.py

test-c7x: all
	BITTRUE_ALL_MODELS=1 python3 -B tools/tests/cli_c7x_networks_test.py

test-damage: all
	python3 -B -m tools.fuzz.damage --count 10000

build-sanitize build-threads: build-%:
	@tools/install_packages.sh build sanitizers
	cmake --preset $* --log-level=WARNING >/dev/null
	cmake --build --preset $*

test-oracles: all test-onnx test-tosa build/oracles/installed build/oracles-arm64/installed
	$(ORACLES) -m tools.vectors.differential --bittrue build/bittrue --seed 1 --count 3000
	$(ORACLES) -m tools.vectors.differential --bittrue build/bittrue --arithmetic tflm --count 3000
	for name in $(RUNTIMES); do $(ORACLES) -m tools.vectors.differential --arithmetic $$name --count 1000 || exit; done
	$(ORACLES) -m tools.vectors.bounds --seed 1 --count 10
	$(ORACLES) -m tools.vectors.npy_differential
	$(ORACLES) -m tools.vectors.c7x.differential --seed 1 --count 2000
	$(ORACLES) -m tools.vectors.c7x.imports
	$(ORACLES) -m tools.vectors.suite_oracles --bittrue build/bittrue
	$(ORACLES) -m tools.vectors.narrowing vectors/tflite/*/
	$(ORACLES) -m tools.vectors.spoiled_differential --seed 3 --spoils 3 --count 1000
	$(ORACLES) -m tools.vectors.arena_differential --seed 1 $(if $(BITTRUE_DATA),--corpus "$(CORPUS)")
ifdef BITTRUE_DATA
	$(ORACLES) -m tools.vectors.corpus "$(CORPUS)" --arithmetic tflm $(RUNTIMES)
	$(ORACLES) -m tools.vectors.narrowing --bisect "$(CORPUS)"/*/
	$(ORACLES) -m tools.vectors.check_differential --corpus "$(CORPUS)" --seed 1 --count 700
	$(ORACLES) -m tools.vectors.float_differential "$(CORPUS)"/*
	$(ORACLES) -m tools.vectors.c7x.real_nets "$(BITTRUE_DATA)"
endif

test-onnx: all build/onnx/installed
	$(ONNX) -m tools.vectors.onnx.differential --seed 1 --count 500 --probe
	$(ONNX) -m tools.vectors.onnx.differential --seed 1 --count 500 --probe --float

test-tosa: all build/tosa/installed
	build/tosa/bin/python -m tools.vectors.tosa.differential --seed 1 --count 500

test-executorch: all build/executorch/installed
	$(EXECUTORCH) -m tools.vectors.executorch.loading_test
	$(EXECUTORCH) -m tools.vectors.executorch.differential --seed 1

test-vela: all build/oracles/installed build/vela/installed
	$(ORACLES) -m tools.vectors.vela_differential --deployed --count 209 --releases all
	$(ORACLES) -m tools.vectors.vela_differential --count 2300 $(if $(BITTRUE_DATA),--corpus "$(CORPUS)" --builds 4)

test-page: all
	@tools/install_packages.sh browser
	python3 -B tools/tests/report_page_test.py

# A search, which still finds a few logs: docs/formats.md has their kinds.
test-verdict: all
	BITTRUE_TRIALS=5 python3 -B tools/tests/cli_verdict_test.py

test-flips: setup
	cmake --build --preset release --target verify_test
	build/conformance/verify_test --gtest_filter='Flips*' --gtest_also_run_disabled_tests

test-faults: all build/oracles/installed
	cmake --build --preset release --target diagnose_test
	BITTRUE_TRIALS=10 build/conformance/diagnose_test --gtest_filter='*Injected*'
ifdef BITTRUE_DATA
	$(ORACLES) -m tools.vectors.faults --set practice --trials 850 --list
endif

coverage:
	@tools/install_packages.sh build coverage
	cmake --preset coverage --log-level=WARNING >/dev/null
	cmake --build --preset coverage
	find build-coverage -name '*.gcda' -delete
	env -u BITTRUE_DATA -u BITTRUE_REQUIRE_DATA ctest --preset coverage
	tools/coverage.sh

test-clean-system:
	@tools/install_packages.sh bootstrap
	tools/clean_system.sh build/clean-system

docs: setup
	cmake --build --preset release --target bittrue operator_table python_options vela_table
	build/tools/docs/operator_table vectors/tflite > docs/operators.md
	build/tools/docs/vela_table > docs/vela-faults.md
	build/tools/docs/python_options > tools/python/bittrue/options.py
	python3 -B tools/docs/report_picture.py build/bittrue > docs/report.svg

test-python: setup build/python/installed
	cmake --preset release --log-level=WARNING -DBITTRUE_PYTHON=ON -DPython_EXECUTABLE="$(PYTHON)" >/dev/null
	cmake --build --preset release --target bittrue _core
	PYTHONPATH="$(CURDIR)/build/tools/python" "$(PYTHON)" -B -m pytest --quiet -rsf

test-install: wheel deb
	@tools/install_packages.sh bootstrap
	tools/install_test.sh

# auditwheel copies in the shared libraries that a bare system lacks.
wheel: build/wheel/installed
	@tools/install_packages.sh build
	rm -rf build/wheel/plain build/dist/*.whl
	CXX="$${CXX:-c++}" build/wheel/bin/pip wheel --quiet --no-deps --wheel-dir build/wheel/plain .
	PATH="$(CURDIR)/build/wheel/bin:$$PATH" auditwheel repair --wheel-dir build/dist build/wheel/plain/*.whl

deb: setup
	@tools/install_packages.sh deb
	rm -f build/dist/*.deb
	cmake --build --preset release --target installed_files
	cpack --config build/CPackConfig.cmake -B build/dist

test-full: test test-arm test-python test-sanitize-all test-threads test-fuzz test-damage test-oracles \
           test-vela test-ethosu test-c7x test-page test-faults test-flips test-edit coverage test-install \
           test-executorch test-clean-system

lint: setup build/linters/installed
	@tools/install_packages.sh arm python sanitizers
	cmake --preset lint --log-level=WARNING >/dev/null
	cmake --build build-lint --target schemas
	tools/lint.sh

benchmark: all build/oracles/installed
	cmake --build --preset release --target bittrue_benchmarks
	$(ORACLES) -m benchmarks "$(BITTRUE_DATA)"

benchmark-onnx: all build/onnx/installed
	$(ONNX) -m benchmarks.onnx

benchmark-tosa: all build/executorch/installed
	$(EXECUTORCH) -m benchmarks.tosa

build/oracles-arm64/installed: build/oracles/installed
	@tools/install_packages.sh arm
	tools/vectors/install_arm.sh $(@D) build/oracles/bin/pip
	touch $@

build/%/installed: tools/requirements/%.txt
	@tools/install_packages.sh $*
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf build build-*
