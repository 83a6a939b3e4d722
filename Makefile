# Each target installs what it needs; scripts/setup says what and where.
BUILD ?= build
JOBS ?= $(shell nproc)
ENVS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cuwhy/envs
TOOLS := "$(ENVS)/tools/bin"
PYTEST := CUWHY_BUILD="$(BUILD)" $(TOOLS)/pytest -n $(JOBS) --dist loadfile
# A quick test that hangs fails by name, with its stack. A restarted worker would run it again.
QUICK_PYTEST := $(PYTEST) -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true --max-worker-restart=0
DEMO_PYTHON := "$(ENVS)/torch-release/bin/python"
ADDRESS_SANITIZERS := address,undefined
FUZZ_SANITIZERS := fuzzer-no-link,$(ADDRESS_SANITIZERS)
FUZZ_SECONDS ?= 900

.PHONY: build build-tests configure-tests wheel setup demo check test test-sanitized test-slow test-crashes \
	test-wheel fuzz benchmark hardware-pack lint format clean

# $(call configure,ON_OR_OFF). The product's objects are the same either way.
configure = cmake -S . -B "$(BUILD)" $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) -DCUWHY_TESTS=$(1)

build:
	@scripts/setup packages
	$(call configure,OFF)
	cmake --build "$(BUILD)" -j $(JOBS)

build-tests: configure-tests
	cmake --build "$(BUILD)" -j $(JOBS)

configure-tests:
	@scripts/setup packages test-packages
	$(call configure,ON)

wheel:
	scripts/build_wheel "$(BUILD)/wheel" dist

setup:
	@scripts/setup

# The demo has worked if cuwhy finds the error, which is exit status 66.
demo: build
	@scripts/setup torch-release
	$(DEMO_PYTHON) examples/llm/make_rows.py "$(BUILD)/demo"
	"$(BUILD)/bin/cuwhy" scan --gpu-memory 80GiB $(DEMO_PYTHON) examples/llm/fine_tune.py "$(BUILD)/demo/faulty.jsonl"; test $$? = 66
	$(DEMO_PYTHON) examples/segmentation/make_data.py "$(BUILD)/demo"
	"$(BUILD)/bin/cuwhy" run $(DEMO_PYTHON) examples/segmentation/train.py "$(BUILD)/demo/faulty"; test $$? = 66
	@echo; echo "The same script on the repaired masks:"
	"$(BUILD)/bin/cuwhy" run $(DEMO_PYTHON) examples/segmentation/train.py "$(BUILD)/demo/fixed"

check: build-tests
	@scripts/setup tools nvcc cuda-headers
	ctest --test-dir "$(BUILD)" --output-on-failure -j $(JOBS)
	$(QUICK_PYTEST) -m "not slow and not environment"

test: setup build-tests
	ctest --test-dir "$(BUILD)" --output-on-failure
	$(QUICK_PYTEST) -m "not slow"

# $(call sanitized,FOLDER,SANITIZERS,TARGETS,CMAKE_OPTIONS). Unoptimised, since compiling takes longest.
define sanitized
	cmake -S . -B "$(BUILD)/$(1)" -G Ninja -DCMAKE_BUILD_TYPE=None -DCUWHY_TESTS=ON -DCUWHY_SANITIZE=$(2) $(4)
	cmake --build "$(BUILD)/$(1)" -j $(JOBS) --target $(3)
endef

# The sanitizers' fixed address ranges clash with the widest randomisation of recent kernels.
test-sanitized: configure-tests
	$(call sanitized,address,$(ADDRESS_SANITIZERS),engine_tests device_tests readers_tests)
	setarch -R ctest --test-dir "$(BUILD)/address" --output-on-failure
	$(call sanitized,thread,thread,engine_tests)
	setarch -R ctest --test-dir "$(BUILD)/thread" --output-on-failure -R engine

fuzz: build-tests
	@scripts/setup tools nvcc fuzzer
	$(call sanitized,fuzz,$(FUZZ_SANITIZERS),fuzz_targets,-DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS=-O1)
	setarch -R $(TOOLS)/python tests/fuzz/run.py "$(BUILD)" "$(BUILD)/fuzz" $(FUZZ_SECONDS)

test-slow: setup build-tests
	@scripts/setup cupy-14 numba
	$(PYTEST) -m "slow and not crashes and not wheel"

test-wheel: wheel
	@scripts/setup sandbox test-packages tools nvcc torch-release
	$(TOOLS)/pytest -m wheel tests/install

test-crashes: setup build-tests
	@scripts/setup mmseg-1.2 monai detectron2 minkowski
	$(PYTEST) tests/crashes

benchmark: build
	@scripts/setup nvcc peers torch-2.10 torch-release
	PATH="$$PATH:$(ENVS)/nvcc/bin" python3 benchmarks/all.py "$(BUILD)/bin/cuwhy" "$(ENVS)/torch-2.10/bin/python" $(DEMO_PYTHON)

hardware-pack: build-tests
	scripts/pack_hardware "$(BUILD)" dist

lint: configure-tests
	@scripts/setup tools actionlint
	scripts/lint "$(BUILD)" $(TOOLS)

format:
	@scripts/setup test-packages tools
	scripts/lint --fix "$(BUILD)" $(TOOLS)

clean:
	rm -rf "$(BUILD)"
