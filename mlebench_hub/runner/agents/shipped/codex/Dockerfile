FROM mlebench-env

# Last on PATH, so that nothing here replaces a program of the base image.
ENV PATH=$PATH:/opt/node/bin
RUN /opt/conda/bin/conda create --yes --quiet --prefix /opt/node --override-channels \
        --channel conda-forge nodejs=22 \
    && /opt/conda/bin/conda clean --yes --all \
    && npm install --global --cache /tmp/npm @openai/codex@0.177.3 \
    && rm -rf /tmp/npm \
    && codex --version
