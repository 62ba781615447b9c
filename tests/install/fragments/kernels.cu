// SPDX-License-Identifier: MIT
// nvcc -ptx -arch=compute_75 kernels.cu
// The kernels that the manual's samples speak of.

extern "C" __global__ void dot(const float *a, const float *b, unsigned int n, float *result)
{
	unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < n)
		atomicAdd(result, a[i] * b[i]);
}

extern "C" __global__ void blur(const unsigned int *width, const char *in, char *out)
{
	unsigned int x = blockIdx.x * blockDim.x + threadIdx.x;
	unsigned int row = (blockIdx.y * blockDim.y + threadIdx.y) * *width;

	out[row + x] = (in[row + x] + in[row + min(x + 1, *width - 1)]) / 2;
}

extern "C" __global__ void centre(cudaTextureObject_t texture, float *out)
{
	*out = tex2D<float>(texture, 0.5F, 0.5F);
}
