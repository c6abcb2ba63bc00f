FROM mlebench-env

# In an environment of its own, because the base's libraries are too old for mlebench-hub.
COPY libraries.txt /opt/vision-libraries.txt
RUN /opt/conda/envs/agent/bin/python -m venv /opt/vision \
    && /opt/vision/bin/pip install --no-cache-dir -r /opt/vision-libraries.txt
