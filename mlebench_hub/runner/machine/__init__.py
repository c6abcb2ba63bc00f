"""The machine that runs an agent: its hardware, and sharing its cores and GPUs."""
