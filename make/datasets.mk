.PHONY: test-datasets

# EMBEDDINGS_URL and EMBEDDINGS_MODEL, if set, add retrieval with that embedding model.
test-datasets: servers build ## Score retrieval and gold SQL on the public sets in the folder DATASETS
	@test -d "$(DATASETS)/spider" || { echo "set DATASETS to the folder of spider, defog and chinook" >&2; exit 1; }
	DATASETS="$$(cd "$(DATASETS)" && pwd)" SLUICE_BIN="$(CURDIR)/bin/sluice" \
		go test -tags datasets -count=1 -timeout 20m -v -run TestDatasets ./test
