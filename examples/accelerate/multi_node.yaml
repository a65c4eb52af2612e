# Two machines with four GPUs each, which share the output folder. Run the same command on both, adding
# --machine_rank 0 on the first and 1 on the second, and --main_process_ip with the first one's address.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 8 # On all machines together
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: bf16
