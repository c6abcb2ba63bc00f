FROM mlebench-env

# thesofakillers/aideml v6.3.3, the AIDE of the published figures.
ARG AIDE=git+https://github.com/thesofakillers/aideml@d4a77cf3ca11e0f70749052b2701003e32bc245a

# It pins what it names; the constraints pin what those need in turn.
COPY constraints.txt /opt/aide-constraints.txt
RUN /opt/conda/envs/agent/bin/pip install --no-cache-dir -c /opt/aide-constraints.txt "$AIDE" \
    && /opt/conda/envs/agent/bin/python -c "import aide.run, cv2"
