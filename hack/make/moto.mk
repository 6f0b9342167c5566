.PHONY: test-moto
test-moto: ## Run the AWS clients and managed mode against moto, an independent server (needs Python)
	PODGATE_MOTO=1 go test -count 1 ./test/moto
