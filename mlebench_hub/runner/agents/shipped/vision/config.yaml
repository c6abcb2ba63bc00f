vision:
  requires:
    module: timm
    install: pip install "mlebench-hub[vision]"
    library: true
  kwargs:
    model: resnet18.a1_in1k  # any of timm's
    weights: auto  # a file or a folder; `auto` is /weights, or else the Hub; `none` is random
    image_size: auto  # the largest that the time allows
    epochs: 20  # at most
    learning_rate: 0.001
    slices: 16  # of each study
    flip: false  # mirrors pictures at random; wrong where left and right matter
    precision: auto  # mixed on a GPU, and float32 on a CPU
  env_vars:
    HF_HUB_DISABLE_TELEMETRY: 1
    HF_HUB_DISABLE_XET: 1  # plain HTTPS, which passes any proxy
