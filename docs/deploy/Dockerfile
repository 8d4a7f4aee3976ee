# From the repository's root: docker build -f docs/deploy/Dockerfile -t locktide .

# Both images are Debian 12, so the program runs on the C library that it was linked with.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=debuginfo \
    cargo build --release --locked --package locktide --no-default-features

FROM debian:12-slim
COPY --from=build /src/target/release/locktide /usr/local/bin/locktide
# Kubernetes can tell that a user is not root only from a number.
USER 65532:65532
EXPOSE 9479
ENTRYPOINT ["/usr/local/bin/locktide"]
CMD ["--help"]
