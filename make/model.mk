MODEL := $(CACHE)/model
MODEL_NAME := HuggingFaceTB/SmolLM2-135M-Instruct

.PHONY: test-model

test-model: servers race-binary $(MODEL)/llama/bin $(MODEL)/model.gguf ## Ask a real small model, served by llama.cpp
	SLUICE_LLAMA_SERVER="$(MODEL)/llama/bin/llama-server" SLUICE_GGUF="$(MODEL)/model.gguf" \
		$(GO_TEST) -v -tags model -run RealModel ./test

$(MODEL)/llama/bin:
	@command -v micromamba >/dev/null || { echo "Install micromamba: it fetches llama.cpp from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(MODEL)/llama" --override-channels --channel conda-forge 'llama.cpp=*=cpu*'

$(MODEL)/model.gguf: make/to_gguf.py
	python3 -m venv "$(MODEL)/python"
	"$(MODEL)/python/bin/pip" install --quiet gguf huggingface_hub safetensors
	"$(MODEL)/python/bin/python" make/to_gguf.py $(MODEL_NAME) "$@.part"
	mv "$@.part" "$@"
