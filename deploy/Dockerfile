# Build from the repository root: docker build --file deploy/Dockerfile --tag hb2bt .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked --package hb2bt --bin hb2bt
# hb2bt loads libgssapi_krb5 at run time for HDFS with Kerberos. Collect it and its dependencies,
# except for the C library, which the runtime image has.
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN library="/usr/lib/$(uname -m)-linux-gnu/libgssapi_krb5.so.2" \
    && mkdir /kerberos \
    && ldd "$library" \
    | awk '$2 == "=>" && $1 !~ /^lib(c|resolv)\.so/ { print $3 }' \
    | xargs cp --dereference --target-directory=/kerberos "$library"

# The runtime image contains the C library, time zone data and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /kerberos/ /usr/lib/
COPY --from=build /source/target/release/hb2bt /usr/local/bin/hb2bt
ENTRYPOINT ["/usr/local/bin/hb2bt"]
