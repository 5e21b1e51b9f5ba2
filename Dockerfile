# Any Debian-like image with Python 3.11 or newer will do.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
# Any of onnx,postgres,s3,dask,text
ARG EXTRAS=onnx
COPY . /source
RUN python3 -m venv /opt/manyway && /opt/manyway/bin/pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

FROM ${BASE_IMAGE}
RUN useradd --create-home --uid 10001 manyway && install --directory --owner manyway --group manyway /data
COPY --from=build /opt/manyway /opt/manyway
USER manyway
WORKDIR /home/manyway
ENV PATH=/opt/manyway/bin:$PATH \
    MANYWAY_HOST=0.0.0.0 \
    MANYWAY_PORT=8000 \
    MANYWAY_DATA_DIR=/data \
    HF_HOME=/data/huggingface \
    NUMBA_CACHE_DIR=/home/manyway/numba-cache

# Compiled solvers are specific to the processor. The cache stays writable, so another one compiles its own at start.
RUN python -c "from manyway.engine.warm_up import warm_up; warm_up()"

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD python -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:$MANYWAY_PORT/health')"
ENTRYPOINT ["manyway"]
CMD ["serve"]
