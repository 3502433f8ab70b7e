ARG PYTHON_IMAGE=python:3.11.14-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY services services
RUN python -m venv /opt/condor-triage \
 && /opt/condor-triage/bin/pip install --no-cache-dir -c constraints.txt '.[live,s3]'

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/condor-triage /opt/condor-triage
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/condor-triage condor-triage \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/condor-triage
ENV PATH=/opt/condor-triage/bin:$PATH
ENV CONDOR_CONFIG=ONLY_ENV
# One heap for all threads, each of which would otherwise keep the most that it ever used.
ENV MALLOC_ARENA_MAX=1
ENV CONDOR_TRIAGE_STATE=/var/lib/condor-triage
ENV CONDOR_TRIAGE_SERVICE_LISTEN=0.0.0.0:8619
USER 10001:10001
# The console, health and metrics, and the Forward receiver.
EXPOSE 8618 8619 24224
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8619/readyz')"]
ENTRYPOINT ["condor-triage"]
