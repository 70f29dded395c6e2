FROM python:3.13-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv --without-pip /opt/spliceway \
    && pip --python /opt/spliceway/bin/python install --no-deps --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY app app
RUN pip --python /opt/spliceway/bin/python install --no-deps . \
    && pip --python /opt/spliceway/bin/python check

FROM python:3.13-slim-trixie
# The base image ships no bytecode, and a read-only container cannot keep any. Every start and probe would compile it.
RUN python -m compileall -q -x '/(test|idlelib|turtledemo|site-packages)/' /usr/local/lib/python3.13
COPY --from=build /opt/spliceway /opt/spliceway
# On this address the server will not start without client keys.
ENV PATH=/opt/spliceway/bin:$PATH SPLICEWAY_HOST=0.0.0.0
WORKDIR /etc/spliceway
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
EXPOSE 4100
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["spliceway", "probe"]
# With no shell in between, SIGTERM reaches the server and starts the drain.
ENTRYPOINT ["spliceway"]
CMD ["serve"]
