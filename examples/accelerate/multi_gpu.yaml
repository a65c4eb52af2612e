# One machine with four GPUs. Set num_processes to the number that you have.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4
mixed_precision: bf16 # fp16 on GPUs older than Ampere
