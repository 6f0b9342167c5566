# SCENARIOS and CONTESTANTS are lists with commas. PEER is a binary of AWS Load Balancer Controller,
# and PEER_CRDS its config/crd/bases. RESULTS is a JSON file to use in place of docs/bench.json; the
# chart goes beside it. `make bench BENCH_FLAGS=-h` describes the rest.
.PHONY: bench
bench: bin/lab/bench ## Measure podgate, and the peer if given; update docs/bench.json and docs/bench.svg
	@bin/lab/bench -scenarios '$(SCENARIOS)' -contestants '$(CONTESTANTS)' -peer '$(PEER)' -peer-crds '$(PEER_CRDS)' -json '$(RESULTS)' $(BENCH_FLAGS)
