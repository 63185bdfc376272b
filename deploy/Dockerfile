# From the repository's root: docker build -f deploy/Dockerfile -t cubinet .
FROM debian:12 AS build
WORKDIR /src
COPY . .
ENV CUBINET_TOOLCHAIN_DIR=/toolchains
RUN ./dev package

FROM debian:12-slim
COPY --from=build /src/build/packages/cubinet_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /tmp/cubinet_*.deb \
    && rm -rf /var/lib/apt/lists /tmp/*.deb \
    && install -d -o 7455 -g 7455 /var/lib/cubinet
# The image then holds NVIDIA's files, under NVIDIA's licence.
COPY --from=build /toolchains /usr/share/cubinet/toolchains
ENV CUBINET_TOOLCHAIN_DIR=/usr/share/cubinet/toolchains
USER 7455:7455
WORKDIR /etc/cubinet
EXPOSE 7455 9455
ENTRYPOINT ["cubinetd", "--config", "cubinetd.toml"]
