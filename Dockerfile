# Two images: `--target server`, and `--target worker`, which also builds and runs suites.

FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package forge-harness-cli \
    && cp target/release/forge-harness /usr/local/bin/

# In both, pip fetches ONNX Runtime when it is first needed: for memory, and for local scorers.
FROM debian:trixie-slim AS server
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-pip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 forge
COPY --from=build /usr/local/bin/forge-harness /usr/local/bin/
USER 10001
WORKDIR /home/forge
EXPOSE 8080
CMD ["forge-harness", "serve", "--host", "0.0.0.0", "--port", "8080"]

# Add what your agents need, such as Python packages or Node, in an image of your own that starts from this.
FROM rust:1.95-slim-trixie AS worker
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libssl-dev openssh-client pkg-config \
        python3-pip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 forge
COPY --from=build /usr/local/bin/forge-harness /usr/local/bin/
USER 10001
WORKDIR /home/forge
# Cargo's downloads go beside the clones and builds, so that the same volume keeps them.
ENV CARGO_HOME=/home/forge/.cargo
CMD ["forge-harness", "worker", "--config", "/etc/forge-harness/worker.toml"]
