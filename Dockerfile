# CPU:   docker build -t unlearn-guard .
# CUDA:  docker build -t unlearn-guard:cuda --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cu130 .
# No CUDA base image is needed: PyTorch's wheels bring their own libraries.

FROM python:3.11-slim-bookworm AS build
# Empty means pip's own index.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ARG VENV=/opt/venv
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
# PyTorch is most of the image, so it has a layer that outlives changes to the code.
COPY constraints.txt .
RUN python -m venv "$VENV" \
    && "$VENV/bin/pip" install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} --constraint constraints.txt torch
COPY . .
RUN "$VENV/bin/pip" install --constraint constraints.txt . && "$VENV/bin/pip" check

FROM python:3.11-slim-bookworm
ARG VENV=/opt/venv
COPY --from=build $VENV $VENV
# Group 0 can write to the home, so that the image also runs under a user id that the platform picks.
RUN useradd --uid 10001 --gid 0 --home-dir /home/guard guard \
    && install -d -o guard -g 0 -m 0770 /home/guard /home/guard/huggingface
# PyTorch asks for USER where the id has no account, and would compile GPU kernels with a compiler that is not here.
ENV PATH=$VENV/bin:$PATH \
    HOME=/home/guard \
    HF_HOME=/home/guard/huggingface \
    USER=guard \
    TORCH_DISABLE_NATIVE_JIT=1 \
    UNLEARN_GUARD_HOST=0.0.0.0 \
    UNLEARN_GUARD_PORT=8000
USER 10001:0
WORKDIR /home/guard
EXPOSE 8000 9000
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['UNLEARN_GUARD_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["unlearn-guard"]
CMD ["serve"]
