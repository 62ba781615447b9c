// SPDX-License-Identifier: MIT
// nvcc -cudart shared -arch=compute_75 runtime.cu
// A program as nvcc makes one, host code and all. Without nvcc, its check is skipped.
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
	printf("%d: %s\n", value, cudaGetErrorString(cudaGetLastError()));
}
