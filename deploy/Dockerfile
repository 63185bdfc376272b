# From the repository's root, after `./dev wheel` (for arm64, `./dev wheel aarch64`):
#   docker build -f deploy/Dockerfile -t cubinet .
FROM debian:12-slim AS install
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-pip
COPY build/packages/cubinet-*-manylinux_2_28_*.tar.gz /tmp/
RUN mkdir /opt/cubinet \
    && tar -C /opt/cubinet --strip-components=1 -xf /tmp/cubinet-*_"$(uname -m)".tar.gz
# The image then holds NVIDIA's files, under NVIDIA's licence.
RUN CUBINET_TOOLCHAIN_DIR=/opt/cubinet/share/cubinet/toolchains \
    /opt/cubinet/bin/cubinet toolchain add cuda-13.0 --host-compiler gcc-15.2

FROM debian:12-slim
COPY --from=install /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=install /opt/cubinet /opt/cubinet
ENV PATH=/opt/cubinet/bin:$PATH CUBINET_TOOLCHAIN_DIR=/opt/cubinet/share/cubinet/toolchains
RUN install -d -o 7455 -g 7455 /var/lib/cubinet
USER 7455:7455
WORKDIR /etc/cubinet
EXPOSE 7455 9455
ENTRYPOINT ["cubinetd", "--config", "cubinetd.toml"]
