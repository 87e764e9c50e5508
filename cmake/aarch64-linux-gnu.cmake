# Cross-compiles for 64-bit Arm Linux with the distribution's GNU toolchain, and runs what it builds
# under qemu-user. TRIGA_ARM_ROOT is a folder whose usr/ holds the target's libraries;
# scripts/test-arm makes one. Without it, they are taken from multiarch packages (libfmt-dev:arm64).

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TRIGA_ARM_ROOT)
set(arm_libraries ${TRIGA_ARM_ROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_LIBDIR} ${arm_libraries}/pkgconfig)
if(TRIGA_ARM_ROOT)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TRIGA_ARM_ROOT})
  set(CMAKE_FIND_ROOT_PATH ${TRIGA_ARM_ROOT})
  # For the libraries that libraries need.
  set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm_libraries})
  set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
  foreach(kind LIBRARY INCLUDE PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
  endforeach()
endif()

set(CMAKE_CROSSCOMPILING_EMULATOR
  qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm_libraries})
