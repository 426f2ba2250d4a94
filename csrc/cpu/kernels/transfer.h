// Between the caller's arrays and rows of pixels.
#pragma once

#include "cpu/kernels/dtypes.h"
#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/span_kernel.h"
#include "cpu/kernels/strided_copy.h"

namespace fastsr::cpu::FASTSR_ISA {

// A vector from the first `count` elements, if there are fewer than it has lanes, then zeros.
template <class Format, class T = typename Format::Stored>
FASTSR_INLINE inline Floats read(const T* from, ptrdiff_t stride, int count) {
  if (stride == 1 && count >= kLanes) return load_as<Format>(from);
  T lanes[kLanes] = {};
  for (int i = 0; i < std::min(count, kLanes); ++i) lanes[i] = from[i * stride];
  return load_as<Format>(lanes);
}

template <class Format, class T = typename Format::Stored>
FASTSR_INLINE inline void write(T* to, ptrdiff_t stride, int count, Floats vector) {
  if (stride == 1 && count >= kLanes) return store_as<Format>(to, vector);
  T lanes[kLanes];
  store_as<Format>(lanes, vector);
  for (int i = 0; i < std::min(count, kLanes); ++i) to[i * stride] = lanes[i];
}

template <class T>
T* pixel_at(const View& view, int64_t y, int64_t x) {
  return static_cast<T*>(view.data) + y * view.row_stride + x * view.column_stride;
}

// The numbers from kAt of a0 b0 c0 a1 b1 c1 and so on.
template <int kAt>
FASTSR_INLINE inline Floats interleaved(Floats a, Floats b, Floats c) {
  const Floats two =
      shuffle<[](int i) { return (kAt + i) / 3 + (kAt + i) % 3 % 2 * kLanes; }>(a, b);
  return shuffle<[](int i) { return (kAt + i) % 3 < 2 ? i : (kAt + i) / 3 + kLanes; }>(two, c);
}

class Load : public SpanKernel {
 public:
  explicit Load(int channels) : SpanKernel(channels, 4 + channels / 2) {}

 private:
  void compute(const Job& job, int y, Range columns, Buffer&) const override {
    with_format(job.picture->dtype, [&]<class Format>(Format) {
      load_span<Format>(*job.picture,
                        pixel_at<typename Format::Stored>(*job.picture, y, columns.begin),
                        job.own.at<Real>(y, columns.begin), job.own.pitch, columns.size());
    });
  }

  template <class Format, class T>
  static void interleave_rgb(const T* in, ptrdiff_t plane, Real* out, int pixels) {
    for (; pixels > 0; pixels -= kLanes, in += kLanes, out += 3 * kLanes) {
      const Floats red = read<Format>(in, 1, pixels), green = read<Format>(in + plane, 1, pixels),
                   blue = read<Format>(in + 2 * plane, 1, pixels);
      store(out, interleaved<0>(red, green, blue));
      if (3 * pixels > kLanes) store(out + kLanes, interleaved<kLanes>(red, green, blue));
      if (3 * pixels > 2 * kLanes)
        store(out + 2 * kLanes, interleaved<2 * kLanes>(red, green, blue));
    }
  }

  template <class Format, class T>
  static void load_span(const View view, const T* in, Real* out, int pitch, int pixels) {
    const int channels = view.channels;
    if (channels == pitch && view.column_stride == pitch &&
        (view.channel_stride == 1 || pitch == 1)) {
      const int count = pixels * pitch;
      for (int i = 0; i < count; i += kLanes) store(out + i, read<Format>(in + i, 1, count - i));
    } else if (channels == 3 && pitch == 3 && view.column_stride == 1) {
      interleave_rgb<Format>(in, view.channel_stride, out, pixels);
    } else if (pitch < kLanes) {
      for (int c = 0; c < channels; ++c) {
        for (int x = 0; x < pixels; x += kLanes) {
          const T* from = in + c * view.channel_stride + x * view.column_stride;
          const Floats plane = read<Format>(from, view.column_stride, pixels - x);
          for (int i = 0; i < std::min(pixels - x, kLanes); ++i)
            out[(x + i) * pitch + c] = plane[i];
        }
      }
    } else if (view.column_stride == 1 && pixels > 1) {
      for (int c = 0; c < channels; c += kLanes) {
        for (int x = 0; x < pixels; x += kLanes) {
          Floats square[kLanes];
          unrolled<kLanes>([&](auto i) FASTSR_INLINE {
            const T* from = in + (c + i) * view.channel_stride + x;
            prefetch(from, view.row_stride, 1);  // Planes are too many for the hardware to follow.
            square[i] = c + i < channels ? read<Format>(from, 1, pixels - x) : Floats{};
          });
          transpose(square);
          unrolled<kLanes>([&](auto i) FASTSR_INLINE {
            if (x + i < pixels) store(out + (x + i) * pitch + c, square[i]);
          });
        }
      }
    } else {
      for (int x = 0; x < pixels; ++x, in += view.column_stride, out += pitch) {
        for (int c = 0; c < channels; c += kLanes) {
          store(out + c,
                read<Format>(in + c * view.channel_stride, view.channel_stride, channels - c));
        }
      }
    }
  }
};

// Also does the final pixel shuffle.
class Store : public SpanKernel {
 public:
  Store(int channels, int scale) : SpanKernel(channels, 4 + channels), scale_(scale) {}

 private:
  void compute(const Job& job, int y, Range columns, Buffer& scratch) const override {
    with_format(job.picture->dtype, [&]<class Format>(Format) {
      auto* out =
          pixel_at<typename Format::Stored>(*job.picture, y * scale_, columns.begin * scale_);
      const Real* in = job.own.at<Real>(y, columns.begin);
      if constexpr (kIsHalf) require_finite(in, columns.size() * job.own.pitch);
      if (scale_ == 1 && job.own.channels >= kLanes) {
        store_vectors<Format>(*job.picture, in, out, job.own.pitch, columns.size());
      } else {
        store_shuffled<Format>(*job.picture, in, out, job.own.pitch, columns.size(), scratch);
      }
    });
  }

  // An overflow anywhere in the network reaches its result, unless a step saturates it rightly.
  static void require_finite(const Real* numbers, int count) {
    Floats zeros = {};
    for (int i = 0; i < count; i += kLanes) zeros += load(numbers + i) * 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (zeros[lane] != 0) throw Overflow{};
    }
  }

  template <class Format, class T>
  static void store_vectors(const View view, const Real* in, T* out, int pitch, int pixels) {
    const int channels = view.channels;
    if (view.column_stride == 1 && pixels > 1) {
      for (int c = 0; c < channels; c += kLanes) {
        for (int x = 0; x < pixels; x += kLanes) {
          Floats square[kLanes];
          unrolled<kLanes>([&](auto i) FASTSR_INLINE {
            square[i] = x + i < pixels ? load(in + (x + i) * pitch + c) : Floats{};
          });
          transpose(square);
          unrolled<kLanes>([&](auto i) FASTSR_INLINE {
            T* to = out + (c + i) * view.channel_stride + x;
            prefetch(to, view.row_stride, 1);
            if (c + i < channels) write<Format>(to, 1, pixels - x, square[i]);
          });
        }
      }
      return;
    }
    for (int x = 0; x < pixels; ++x, in += pitch, out += view.column_stride) {
      for (int c = 0; c < channels; c += kLanes) {
        write<Format>(out + c * view.channel_stride, view.channel_stride, channels - c,
                      load(in + c));
      }
    }
  }

  template <class Format, class T>
  void store_shuffled(const View view, const Real* in, T* out, int pitch, int pixels,
                      Buffer& scratch) const {
    const T* encoded = encode<Format>(in, pixels * pitch, scratch);
    prefetch_next_rows(view, out, pixels);
    if (is_interleaved(view) && view.channels == 3 && scale_ == 2) {
      double_rgb(encoded, pitch, out, view.row_stride, pixels - 1);
      encoded += (pixels - 1) * pitch, out += (pixels - 1) * 6, pixels = 1;
    }
    for (int i = 0; i < scale_; ++i) {
      for (int c = 0; c < view.channels; ++c) {
        strided_copy<T>({encoded + (c * scale_ + i) * scale_, pitch, 1},
                        {out + c * view.channel_stride + i * view.row_stride,
                         scale_ * view.column_stride, view.column_stride},
                        pixels, scale_);
      }
    }
  }

  template <class Format, class T = typename Format::Stored>
  static const T* encode(const Real* numbers, int count, Buffer& scratch) {
    if constexpr (std::is_same_v<T, Real>) {
      return numbers;
    } else {
      T* line = scratch.reserve<T>(count + kLanes);
      for (int i = 0; i < count; i += kLanes) store_as<Format>(line + i, load(numbers + i));
      return line;
    }
  }

  static bool is_interleaved(const View& view) {
    return view.channel_stride == 1 && view.column_stride == view.channels;
  }

  // The picture is far from the cache, and its rows are too many for the hardware to follow.
  FASTSR_INLINE void prefetch_next_rows(const View& view, const auto* out, int pixels) const {
    const int planes = is_interleaved(view) ? 1 : view.column_stride == 1 ? view.channels : 0;
    for (int i = scale_; i < 2 * scale_; ++i) {
      for (int c = 0; c < planes; ++c) {
        prefetch(out, c * view.channel_stride + i * view.row_stride,
                 pixels * scale_ * view.column_stride);
      }
    }
  }

  // The shuffle of live video, where the network itself is quick. It reads into the next pixel and
  // writes over its place, so it must not be given the last.
  template <class T>
  static void double_rgb(const T* in, int pitch, T* out, ptrdiff_t row_stride, int pixels) {
    for (; pixels; --pixels, in += pitch, out += 6) {
      const auto planes = load<Vector<T, 16>>(in);
      const Vector<T, 16> rows = {planes[0], planes[4],  planes[8],  planes[1],
                                  planes[5], planes[9],  planes[12], planes[13],
                                  planes[2], planes[6],  planes[10], planes[3],
                                  planes[7], planes[11], planes[14], planes[15]};
      std::memcpy(out, &rows, sizeof rows / 2);
      std::memcpy(out + row_stride, reinterpret_cast<const T*>(&rows) + 8, sizeof rows / 2);
    }
  }

  int scale_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
