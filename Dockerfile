FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
# jemalloc aborts on a kernel with larger pages than it was built for, and some arm64 kernels have pages of 64 KiB.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    if [ "$(uname -m)" = aarch64 ]; then export JEMALLOC_SYS_WITH_LG_PAGE=16; fi && \
    cargo build --release --locked && \
    install -D --strip target/release/semroute /out/semroute && \
    mkdir /out/state

# For the sample traffic of docker-compose.yml, which needs a shell and a Kafka client.
FROM debian:trixie-slim AS sample
RUN apt-get update && \
    apt-get install -y --no-install-recommends curl jq kcat && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -o 65532 -g 65532 /srv/board /srv/trust
COPY --from=build /out/semroute /usr/local/bin/semroute
USER 65532:65532

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/semroute /usr/local/bin/semroute
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /out/state /var/lib/semroute
# As numbers, so that Kubernetes can verify `runAsNonRoot`.
USER 65532:65532
WORKDIR /etc/semroute
EXPOSE 8480
ENTRYPOINT ["semroute"]
CMD ["run"]
