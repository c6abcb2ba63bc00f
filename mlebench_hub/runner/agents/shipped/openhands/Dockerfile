FROM mlebench-env

# In an environment of its own, because it needs Python 3.12. Its terminal prefers tmux.
COPY pins.txt /opt/openhands-pins.txt
RUN /opt/conda/bin/conda create --yes --quiet --prefix /opt/openhands --override-channels \
        --channel conda-forge python=3.12 pip tmux \
    && /opt/conda/bin/conda clean --yes --all \
    && /opt/openhands/bin/pip install --no-cache-dir --no-deps -r /opt/openhands-pins.txt \
    && ln -s /opt/openhands/bin/openhands /opt/openhands/bin/tmux /usr/local/bin
