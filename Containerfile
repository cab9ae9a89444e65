# Makes what `cargo xtask image` does, with a container engine in place of a local Rust.
FROM rust:1.95 AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
# With a target named, the flag spares procedural macros, which cannot be static.
RUN target="$(uname -m)-unknown-linux-gnu" \
    && RUSTFLAGS="-C target-feature=+crt-static" \
       cargo build --locked --profile dist --package windlass --target "$target" \
    && cp "target/$target/dist/windlass" /windlass

FROM scratch
COPY --from=build /windlass /windlass
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/windlass"]
CMD ["operator"]
