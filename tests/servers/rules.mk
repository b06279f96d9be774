# make test-servers: ratetop on nginx, Redis and PostgreSQL, which harness/servers.py starts.

.PHONY: test-servers

test-servers: $(BUILD)/ratetop $(WORKLOADS)
	BUILD=$(BUILD) $(PYTHON) -B -m pytest -ra -p no:cacheprovider tests/servers $(PYTEST_FLAGS)
