FROM python:3.14-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir /source
RUN useradd --create-home segue && install -d -o segue -m 700 /data /tokens
USER segue
# The kernels are compiled now, into the user's cache, so that a new container starts quickly.
RUN python -c "from scoring.engine import Engine; Engine().warm()"

# Any address but loopback needs tokens: `segue token` makes them.
ENV SEGUE_DATA=/data SEGUE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/ready')"]
CMD ["segue", "serve"]
