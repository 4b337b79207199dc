"""One run across several GPUs, with FSDP.

The loop, the method and the graders run once, in the job's own process, as they do on one GPU. That process
holds no model. It calls on one process for each GPU (`ranks`), and each of those holds a shard (`shard`).
To the loop they look like any policy and sampler (`policy`). Since ranks only ever obey the same call, they
cannot fall out of step, and a method needs to know nothing of them.
"""
