# A thin front to the CMake presets. README.md lists the targets.
DEMO := examples/xnnpack_divergence
ORACLES := build/oracles/bin/python
CORPUS ?= $(BITTRUE_DATA)/tflite/corpus

.PHONY: all demo test test-arm test-sanitize test-oracles test-full lint benchmark setup clean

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
	$(ORACLES) -m tools.vectors.vela_differential --count 2300 $(if $(BITTRUE_DATA),--corpus "$(CORPUS)" --builds 4)

test-full: test test-arm test-sanitize test-oracles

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
	rm -rf build build-aarch64 build-sanitize
