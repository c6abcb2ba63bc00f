FROM mlebench-env

# In an environment of its own, so that the libraries for the task keep their versions.
COPY pins.txt /opt/mini-pins.txt
RUN /opt/conda/envs/agent/bin/python -m venv /opt/mini \
    && /opt/mini/bin/pip install --no-cache-dir --no-deps -r /opt/mini-pins.txt \
    && ln -s /opt/mini/bin/mini /usr/local/bin/mini
