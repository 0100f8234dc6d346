"""One rank of a gang that sums a tensor. It is started as torchrun would start it, and needs no change for either."""

import showrunner
import torch
import torch.distributed as dist


def main() -> None:
    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    steps = showrunner.params.int("steps", 20)
    total = 0.0
    for step in range(1, steps + 1):
        tensor = torch.full((1024,), float(step * (rank + 1)))
        dist.all_reduce(tensor)
        total = float(tensor.mean())
        # Every rank prints, since timeouts.silence watches each one's own log.
        print(f"step {step}: rank {rank} of {size} has {total:g}")
        if rank == 0:
            showrunner.progress(step / steps)
    dist.barrier()
    dist.destroy_process_group()
    if rank == 0:
        showrunner.succeed({"success": total == steps * size * (size + 1) / 2, "sum": total, "ranks": size})


if __name__ == "__main__":
    main()
