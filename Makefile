# Each target installs what it needs; scripts/setup says what and where.
BUILD ?= build
JOBS ?= $(shell nproc)
ENVS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cuwhy/envs
TOOLS := "$(ENVS)/tools/bin"
PYTEST := CUWHY_BUILD="$(BUILD)" $(TOOLS)/pytest -n $(JOBS) --dist loadfile
DEMO_PYTHON := "$(ENVS)/torch-release/bin/python"
ADDRESS_SANITIZERS := address,undefined
FUZZ_SANITIZERS := fuzzer-no-link,$(ADDRESS_SANITIZERS)
FUZZ_SECONDS ?= 900

.PHONY: build configure setup demo test test-sanitized test-slow test-crashes fuzz benchmark hardware-pack lint format clean

build: configure
	cmake --build "$(BUILD)" -j $(JOBS)

configure:
	@scripts/setup packages
	cmake -S . -B "$(BUILD)" $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) -DCUWHY_TESTS=ON

setup:
	@scripts/setup

# The demo has worked if cuwhy finds the error, which is exit status 66.
demo: configure
	@scripts/setup torch-release
	cmake --build "$(BUILD)" -j $(JOBS)
	$(DEMO_PYTHON) examples/llm/make_rows.py "$(BUILD)/demo"
	"$(BUILD)/bin/cuwhy" scan --gpu-memory 80GiB $(DEMO_PYTHON) examples/llm/fine_tune.py "$(BUILD)/demo/faulty.jsonl"; test $$? = 66
	$(DEMO_PYTHON) examples/segmentation/make_data.py "$(BUILD)/demo"
	"$(BUILD)/bin/cuwhy" run $(DEMO_PYTHON) examples/segmentation/train.py "$(BUILD)/demo/faulty"; test $$? = 66
	@echo; echo "The same script on the repaired masks:"
	"$(BUILD)/bin/cuwhy" run $(DEMO_PYTHON) examples/segmentation/train.py "$(BUILD)/demo/fixed"

test: setup build
	ctest --test-dir "$(BUILD)" --output-on-failure
	$(PYTEST) -m "not slow"

# $(call sanitized,FOLDER,SANITIZERS,TARGETS,CMAKE_OPTIONS). Unoptimised, since compiling takes longest.
define sanitized
	cmake -S . -B "$(BUILD)/$(1)" -G Ninja -DCMAKE_BUILD_TYPE=None -DCUWHY_SANITIZE=$(2) $(4)
	cmake --build "$(BUILD)/$(1)" -j $(JOBS) --target $(3)
endef

# The sanitizers' fixed address ranges clash with the widest randomisation of recent kernels.
test-sanitized: configure
	$(call sanitized,address,$(ADDRESS_SANITIZERS),engine_tests readers_tests)
	setarch -R ctest --test-dir "$(BUILD)/address" --output-on-failure
	$(call sanitized,thread,thread,engine_tests)
	setarch -R ctest --test-dir "$(BUILD)/thread" --output-on-failure -R engine

fuzz: build
	@scripts/setup tools nvcc fuzzer
	$(call sanitized,fuzz,$(FUZZ_SANITIZERS),fuzz_targets,-DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS=-O1)
	setarch -R $(TOOLS)/python tests/fuzz/run.py "$(BUILD)" "$(BUILD)/fuzz" $(FUZZ_SECONDS)

test-slow: setup build
	@scripts/setup cupy-14 numba
	$(PYTEST) -m "slow and not crashes"

test-crashes: setup build
	@scripts/setup mmseg-1.2 monai detectron2 minkowski
	$(PYTEST) tests/crashes

benchmark: build
	@scripts/setup nvcc peers torch-2.10 torch-release
	PATH="$$PATH:$(ENVS)/nvcc/bin" python3 benchmarks/all.py "$(BUILD)/bin/cuwhy" "$(ENVS)/torch-2.10/bin/python" $(DEMO_PYTHON)

hardware-pack: build
	scripts/pack_hardware "$(BUILD)" dist

lint: configure
	@scripts/setup tools
	scripts/lint "$(BUILD)" $(TOOLS)

format:
	@scripts/setup packages tools
	scripts/lint --fix "$(BUILD)" $(TOOLS)

clean:
	rm -rf "$(BUILD)"
