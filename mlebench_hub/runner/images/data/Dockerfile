# mlebench-env, the image that agents' Dockerfiles build on. It holds no grader and no labels.
# Any Debian or Ubuntu image with conda in /opt/conda can be its parent. This one is Ubuntu 24.04,
# whose glibc is new enough for the host libraries that `apptainer --nv` adds.
FROM condaforge/miniforge3:25.3.1-0

ARG DEBIAN_FRONTEND=noninteractive
# The sandbox user lets apt run without root, under Apptainer. pdf2image needs Poppler, and pyocr
# needs Tesseract. libgl1 and libglib are for agents that install another OpenCV themselves.
RUN apt-get -o APT::Sandbox::User=root update \
    && apt-get -o APT::Sandbox::User=root install --yes --no-install-recommends \
        build-essential ca-certificates curl gettext-base git inotify-tools jq libgl1 \
        libglib2.0-0 p7zip-full poppler-utils tesseract-ocr unzip zip \
    && rm -rf /var/lib/apt/lists/*

# Agents use this Python. The system's is newer than the libraries, and pip may not change it.
RUN /opt/conda/bin/conda create --yes --quiet --name agent --override-channels \
        --channel conda-forge python=3.11.10 pip=24.2 \
    && /opt/conda/bin/conda clean --yes --all --force-pkgs-dirs

# The name chooses the list of libraries, and each run records it.
ARG MLEBENCH_BASE_IMAGE=mlebench-env
ENV MLEBENCH_BASE_IMAGE=${MLEBENCH_BASE_IMAGE}
COPY ${MLEBENCH_BASE_IMAGE}.in /opt/agent-libraries.in
COPY requirements.txt /opt/agent-requirements.txt
COPY opencv-python.toml /opt/opencv-python/pyproject.toml
# PyTorch's wheels bring CUDA and cuDNN with them, and the engine adds the host's driver.
RUN /opt/conda/envs/agent/bin/pip install --no-cache-dir /opt/opencv-python \
        -r /opt/agent-libraries.in -c /opt/agent-requirements.txt
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV PATH=/opt/conda/envs/agent/bin:/opt/conda/bin:$PATH
# Otherwise, importing albumentations asks the internet for its latest version.
ENV NO_ALBUMENTATIONS_UPDATE=1

# Ubuntu's own user is removed, so that nonroot gets the id 1000.
# No /home/agent, /home/logs or /home/code: agents' Dockerfiles make those, with a plain mkdir.
RUN if grep -qs '^ubuntu:' /etc/passwd; then userdel ubuntu && rm -rf /home/ubuntu; fi \
    && useradd nonroot --shell /bin/bash --no-create-home && mkdir -p /home/nonroot \
    && chmod 777 /home/nonroot
# Agents start in /home unless they set a WORKDIR of their own, whatever the parent had.
WORKDIR /
