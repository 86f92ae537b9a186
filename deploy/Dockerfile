# For amd64 and arm64. From the repository's root, with the target agent or controller:
#   docker buildx build --platform linux/amd64,linux/arm64 --file deploy/Dockerfile --target agent .
FROM python:3.11-slim AS controller-files
WORKDIR /source
COPY . .
# Wheels only, so that neither architecture needs a compiler. Plots and model export are left out.
RUN python -m venv --without-pip /opt/rat-agent \
    && pip --python /opt/rat-agent install --no-cache-dir --only-binary :all: --constraint constraints.txt . \
    && pip --python /opt/rat-agent uninstall --yes \
        contourpy fonttools kiwisolver matplotlib ml_dtypes onnx pillow \
    && find /opt/rat-agent -type d -name tests -prune -exec rm -r {} +

FROM controller-files AS agent-files
RUN pip --python /opt/rat-agent uninstall --yes scipy

FROM python:3.11-slim AS base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp rat-agent
ENV PATH=/opt/rat-agent/bin:$PATH
USER 10001:10001

FROM base AS controller
COPY --from=controller-files /opt/rat-agent /opt/rat-agent
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:7080/api/health')"]
CMD ["rat-controller", "serve", "--listen=0.0.0.0:7080"]

FROM base AS agent
COPY --from=agent-files /opt/rat-agent /opt/rat-agent
HEALTHCHECK --start-period=60s CMD ["rat-agent", "status"]
CMD ["rat-agent", "run", "--backend=simulated", "--broker=broker"]
