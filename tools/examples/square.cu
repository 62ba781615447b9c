// SPDX-License-Identifier: MIT
// nvcc -cudart shared -arch=compute_75 square.cu && gpuctl exec -- ./a.out
// An ordinary CUDA program, which knows nothing of gpuplex.
#include <cstdio>

__global__ void square(int *value)
{
	*value *= *value;
}

int main()
{
	int *device, value = 12;

	cudaMalloc(&device, sizeof(value));
	cudaMemcpy(device, &value, sizeof(value), cudaMemcpyHostToDevice);
	square<<<1, 1>>>(device);
	cudaMemcpy(&value, device, sizeof(value), cudaMemcpyDeviceToHost);

	if (cudaError_t error = cudaGetLastError()) {
		fprintf(stderr, "%s\n", cudaGetErrorString(error));
		return 1;
	}
	printf("12 squared is %d\n", value);
}
