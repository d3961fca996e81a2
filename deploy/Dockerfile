# From the repository's root: docker build -f deploy/Dockerfile -t scalstream .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /src/
COPY scalstream /src/scalstream
RUN python -m venv /opt/scalstream && /opt/scalstream/bin/pip install --no-cache-dir /src[registry,msk]

FROM python:3.11-slim
COPY --from=build /opt/scalstream /opt/scalstream
RUN useradd --uid 10001 --user-group --no-create-home scalstream \
    && install -d -o scalstream -g scalstream -m 0700 /var/lib/scalstream
ENV PATH=/opt/scalstream/bin:$PATH \
    HF_HOME=/var/lib/scalstream/models \
    NUMBA_CACHE_DIR=/tmp/numba \
    SCALSTREAM_CONFIG=/etc/scalstream/scalstream.toml \
    SCALSTREAM_STATE=/var/lib/scalstream/scalstream.db
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/scalstream
VOLUME /var/lib/scalstream
EXPOSE 9746
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9746); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["scalstream"]
CMD ["run"]
