// The OpenCL API alone, on the first device.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "timing.h"

const char *source = "kernel void saxpy(global const float *x, global float *y) { "
                     "y[get_global_id(0)] += 0.25f * x[get_global_id(0)]; }";

int main() {
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, nullptr));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);

    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    CHECK(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    cl_kernel kernel = clCreateKernel(program, "saxpy", nullptr);

    std::vector<float> values(1 << 25, 1.5f);
    for (int argument = 0; argument < 2; argument++) {
        size_t size_bytes = sizeof(float) * values.size();
        cl_mem buffer =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size_bytes, values.data(), nullptr);
        CHECK(clSetKernelArg(kernel, argument, sizeof buffer, &buffer));
    }

    auto launch = [&](size_t n) {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &n, nullptr, 0, nullptr, nullptr));
    };
    report_launches(DeviceKind::Cpu, launch, [&] { CHECK(clFinish(queue)); });
}
