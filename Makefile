# A thin front to the CMake presets. docs/architecture.md lists the targets.
DEMO := examples/xnnpack_divergence
ORACLES := build/oracles/bin/python
RUNTIMES := xnnpack tflite-optimized litert-2.4 litert-2.4-xnnpack
CORPUS ?= $(BITTRUE_DATA)/tflite/corpus

.PHONY: docs test-clean-system
.PHONY: all demo test test-arm test-sanitize test-oracles test-page test-faults coverage test-full lint benchmark setup clean

all: setup
	cmake --build --preset release --target bittrue

setup:
	@tools/install_packages.sh build
	@cmake --preset release --log-level=WARNING >/dev/null

# The dump really differs from the model, so the comparison is expected to exit 1.
demo: all
	build/bittrue compare $(DEMO)/model.tflite $(DEMO)/device -i $(DEMO)/input_0.bin; test $$? -eq 1

test: setup
	cmake --build --preset release
	ctest --preset release

test-arm:
	@tools/install_packages.sh build arm
	cmake --preset aarch64 --log-level=WARNING >/dev/null
	cmake --build --preset aarch64
	ctest --preset aarch64

test-sanitize: setup
	cmake --preset sanitize --log-level=WARNING >/dev/null
	cmake --build --preset sanitize
	ctest --preset sanitize

test-oracles: all build/oracles/installed
	$(ORACLES) -m tools.vectors.differential --bittrue build/bittrue --seed 1 --count 3000
	$(ORACLES) -m tools.vectors.differential --bittrue build/bittrue --arithmetic tflm --count 3000
	for name in $(RUNTIMES); do $(ORACLES) -m tools.vectors.differential --arithmetic $$name --count 1000 || exit; done
	$(ORACLES) -m tools.vectors.npy_differential
	$(ORACLES) -m tools.vectors.suite_oracles --bittrue build/bittrue
	$(ORACLES) -m tools.vectors.narrowing vectors/tflite/*/
ifdef BITTRUE_DATA
	$(ORACLES) -m tools.vectors.corpus "$(CORPUS)" --arithmetic tflm $(RUNTIMES)
	$(ORACLES) -m tools.vectors.narrowing --bisect "$(CORPUS)"/*/
	$(ORACLES) -m tools.vectors.check_differential --corpus "$(CORPUS)" --seed 1 --count 700
	$(ORACLES) -m tools.vectors.float_differential "$(CORPUS)"/*
endif
	$(ORACLES) -m tools.vectors.vela_differential --count 2300 $(if $(BITTRUE_DATA),--corpus "$(CORPUS)" --builds 4)

test-page: all
	@tools/install_packages.sh browser
	python3 -B tools/cli/report_page_test.py

test-faults: setup
	cmake --build --preset release --target diagnose_test
	BITTRUE_TRIALS=10 build/conformance/diagnose_test --gtest_filter='*Injected*'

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

test-full: test test-arm test-sanitize test-oracles test-page test-faults coverage test-clean-system

docs: setup
	cmake --build --preset release --target operator_table
	build/tools/docs/operator_table vectors/tflite > docs/operators.md

lint: setup build/linters/installed
	tools/lint.sh

benchmark: all build/oracles/installed
	$(ORACLES) -m benchmarks.peers "$(CORPUS)"

build/%/installed: tools/requirements/%.txt
	@tools/install_packages.sh $*
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf build build-aarch64 build-coverage build-sanitize
