# One image for agent and controller, on amd64 and arm64. From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 --file deploy/Dockerfile .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# Wheels only, so that neither architecture needs a compiler.
RUN python -m venv --without-pip /opt/rat-agent \
    && pip --python /opt/rat-agent/bin/python install --no-cache-dir --only-binary :all: \
        --constraint constraints.txt . \
    && find /opt/rat-agent -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp rat-agent
COPY --from=build /opt/rat-agent /opt/rat-agent
ENV PATH=/opt/rat-agent/bin:$PATH
USER 10001:10001
HEALTHCHECK --start-period=60s CMD ["rat-agent", "status"]
CMD ["rat-agent", "run", "--backend", "simulated", "--broker", "broker"]
