"""Speed against peers. Run `python -m benchmarks [WORKLOAD] [--no-peer]` on a quiet machine."""
