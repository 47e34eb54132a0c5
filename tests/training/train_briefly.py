"""Four steps of the whole objective, with dropout and accumulation, for test_trainer.py."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import jax

from dedal.data.prepared import Prepared
from dedal.experiments.paper import multitask, profiles
from dedal.experiments.paper.variants import Variant
from dedal.runtime import hosts
from dedal.training.trainer import Schedule

data, root, cluster, kill = sys.argv[1:]
hosts.join(cluster)
if kill:
    # When the second checkpoint has been written, and is about to get its name.
    sys.addaudithook(
        lambda event, given: (
            event == "os.rename"
            and str(given[1]).endswith("checkpoints/4")
            and os.kill(os.getpid(), signal.SIGKILL)
        )
    )
smoke = profiles.named("smoke")
schedule = Schedule(4, 8, 1e-3, 1, checkpoint_every=2, micro_batch=4)
profile = replace(smoke, encoder=replace(smoke.encoder, dropout=0.1), multitask=schedule, validation_pairs=2)
multitask.Experiment(Prepared(Path(data)), replace(profile, variant=Variant("random"))).train(Path(root), 0)
print(jax.device_count())
