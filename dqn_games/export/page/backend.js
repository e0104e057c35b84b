// Runs a network spec, as numpy_ops.py does, on one input at a time. A tensor is {shape, data}, with no batch axis.

// Returns a function from the input's numbers to the output's. Its next call overwrites them.
function compile(steps, weights, inputShape) {
  const tensors = [zeros(inputShape)];
  const jobs = steps.map((step) => {
    const operands = [...step.inputs.map((n) => tensors[n]), ...step.weights.map((name) => weights[name])];
    tensors.push(zeros(step.shape));
    return OPS[step.op](tensors.at(-1), operands, step.options);
  });
  return (input) => {
    tensors[0].data.set(input);
    for (const job of jobs) job();
    return tensors.at(-1).data;
  };
}

// Each works out its indices once, and returns the job that fills `out`.
const OPS = {
  dense: (out, [x, weights, biases]) => product(out, x.data, weights, biases.data),
  product: (out, [x], { matrix }) => product(out, x.data, matrix, zeros([matrix.shape[1]]).data),
  convolve(out, [x, weights, biases], { stride }) {
    const places = windows(x.shape, out.shape, weights.shape, stride);
    const patches = zeros([places.length]);
    const jobs = [gather(patches, x, places), product(out, patches.data, weights, biases.data)];
    return () => jobs.forEach((job) => job());
  },
  pool(out, [x], { size }) {
    const places = windows(x.shape, out.shape, [size, size], size);
    const planes = x.shape[2];
    const targets = indices([out.data.length / planes, size * size, planes], [planes, 0, 1]);
    return () => {
      out.data.fill(-Infinity);
      for (let i = 0; i < places.length; i++) {
        if (places[i] >= 0) out.data[targets[i]] = Math.max(out.data[targets[i]], x.data[places[i]]);
      }
    };
  },
  layer_norm: (out, [x, gains, biases], { epsilon }) => () => {
    for (let start = 0, width = x.shape.at(-1); start < x.data.length; start += width) {
      const row = x.data.subarray(start, start + width);
      const mean = row.reduce((sum, value) => sum + value, 0) / width;
      const variance = row.reduce((sum, value) => sum + (value - mean) ** 2, 0) / width;
      const deviation = Math.sqrt(variance + epsilon);
      for (let i = 0; i < width; i++) out.data[start + i] = ((row[i] - mean) / deviation) * gains.data[i] + biases.data[i];
    }
  },
  embed: (out, [x, table]) => () => {
    const [planes, codes, width] = table.shape;
    out.data.fill(0);
    x.data.forEach((value, i) => {
      const code = ((Math.floor(value + 0.5) % codes) + codes) % codes;
      const [cell, row] = [Math.floor(i / planes), (i % planes) * codes + code];
      for (let k = 0; code && k < width; k++) out.data[cell * width + k] += table.data[row * width + k];
    });
  },
  signed_log: (out, [x]) => () => out.data.set(x.data.map((value) => Math.sign(value) * Math.log1p(Math.abs(value)))),
  clip: (out, [x], { limit }) => () => {
    for (let i = 0; i < out.data.length; i++) out.data[i] = Math.min(Math.max(x.data[i], -limit), limit);
  },
  relu: (out, [x]) => () => {
    for (let i = 0; i < out.data.length; i++) out.data[i] = (x.data[i] + Math.abs(x.data[i])) / 2; // no branch
  },
  tanh: (out, [x]) => () => out.data.set(x.data.map(Math.tanh)),
  softmax: (out, [x]) => () => {
    for (let start = 0, width = x.shape.at(-1); start < x.data.length; start += width) {
      const row = x.data.subarray(start, start + width);
      const top = Math.max(...row);
      const powers = row.map((value) => Math.exp(value - top));
      const total = powers.reduce((sum, power) => sum + power);
      out.data.set(powers.map((power) => power / total), start);
    }
  },
  scale: (out, [x], { factor }) => () => {
    for (let i = 0; i < out.data.length; i++) out.data[i] = x.data[i] * factor;
  },
  add: pairwise((out, a, b, i, j) => {
    for (let n = 0; n < out.length; n++) out[n] = a[i[n]] + b[j[n]];
  }),
  subtract: pairwise((out, a, b, i, j) => {
    for (let n = 0; n < out.length; n++) out[n] = a[i[n]] - b[j[n]];
  }),
  multiply: pairwise((out, a, b, i, j) => {
    for (let n = 0; n < out.length; n++) out[n] = a[i[n]] * b[j[n]];
  }),
  equal: pairwise((out, a, b, i, j) => {
    for (let n = 0; n < out.length; n++) out[n] = a[i[n]] === b[j[n]] ? 1 : 0;
  }),
  mean(out, [x], { axes }) {
    const targets = spread(x.shape.map((n, axis) => (axes.includes(axis + 1) ? 1 : n)), x.shape);
    const share = out.data.length / x.data.length;
    return () => {
      out.data.fill(0);
      for (let i = 0; i < targets.length; i++) out.data[targets[i]] += share * x.data[i];
    };
  },
  transpose: (out, [x], { axes }) =>
    gather(out, x, indices(out.shape, axes.slice(1).map((axis) => strides(x.shape)[axis - 1]))),
  reshape: (out, [x]) => () => out.data.set(x.data),
  concatenate: (out, parts) => () => {
    for (let row = 0, at = 0; at < out.data.length; row++) {
      for (const { shape, data } of parts) {
        for (let width = shape.at(-1), i = 0; i < width; i++) out.data[at++] = data[row * width + i];
      }
    }
  },
  constant: (out, _, { values }) => () => out.data.set(values.data),
  take(out, [x], { indices: { data: taken } }) {
    const rowStarts = indices([out.data.length / taken.length, taken.length], [x.shape.at(-1), 0]);
    return gather(out, x, rowStarts.map((start, i) => start + taken[i % taken.length]));
  },
  lookup: (out, [x], { table }) => () => {
    for (let width = out.data.length / x.data.length, at = 0, i = 0; i < x.data.length; i++) {
      for (let k = 0; k < width; k++) out.data[at++] = table.data[(x.data[i] * width + k) | 0];
    }
  },
};

// out = x @ matrix + biases, where nearly all the time goes. It skips the many zeros of x, and adds eight rows at once.
function product({ data: out }, x, { data: matrix }, biases) {
  const width = biases.length;
  const depth = matrix.length / width;
  const [factors, starts] = [new Float64Array(depth + 8), new Int32Array(depth + 8)];
  const sums = new Float64Array(width);
  return () => {
    for (let row = 0; row * width < out.length; row++) {
      let count = 0;
      for (let k = 0; k < depth; k++) {
        factors[count] = x[row * depth + k];
        starts[count] = k * width;
        if (factors[count] !== 0) count++;
      }
      factors.fill(0, count, count + 8);
      sums.set(biases);
      for (let k = 0; k < count; k += 8) addEightRows(sums, matrix, factors, starts, k);
      out.set(sums, row * width);
    }
  };
}

function addEightRows(sums, m, factors, starts, k) {
  const f0 = factors[k], f1 = factors[k + 1], f2 = factors[k + 2], f3 = factors[k + 3];
  const f4 = factors[k + 4], f5 = factors[k + 5], f6 = factors[k + 6], f7 = factors[k + 7];
  const s0 = starts[k], s1 = starts[k + 1], s2 = starts[k + 2], s3 = starts[k + 3];
  const s4 = starts[k + 4], s5 = starts[k + 5], s6 = starts[k + 6], s7 = starts[k + 7];
  for (let n = 0; n < sums.length; n++) {
    sums[n] +=
      f0 * m[(s0 + n) | 0] + f1 * m[(s1 + n) | 0] + f2 * m[(s2 + n) | 0] + f3 * m[(s3 + n) | 0] +
      f4 * m[(s4 + n) | 0] + f5 * m[(s5 + n) | 0] + f6 * m[(s6 + n) | 0] + f7 * m[(s7 + n) | 0];
  }
}

// The index of each number in [out rows, out columns, high, wide, planes], with SAME padding, which is -1.
function windows([rows, columns, planes], out, [high, wide], stride) {
  const margin = (count, size, length) => Math.max(0, (count - 1) * stride + size - length) >> 1;
  const [top, left] = [margin(out[0], high, rows), margin(out[1], wide, columns)];
  const shape = [out[0], out[1], high, wide, planes];
  const [ys, xs] = [indices(shape, [stride, 0, 1, 0, 0]), indices(shape, [0, stride, 0, 1, 0])];
  return ys.map((_, i) => {
    const [y, x] = [ys[i] - top, xs[i] - left];
    return y < 0 || y >= rows || x < 0 || x >= columns ? -1 : (y * columns + x) * planes + (i % planes);
  });
}

function gather({ data: out }, { data: x }, places) {
  return () => {
    for (let i = 0; i < places.length; i++) out[i] = places[i] < 0 ? 0 : x[places[i]];
  };
}

function pairwise(loop) {
  return (out, [a, b]) => {
    const [i, j] = [spread(a.shape, out.shape), spread(b.shape, out.shape)];
    return () => loop(out.data, a.data, b.data, i, j);
  };
}

// For each place in `whole`, the index into a tensor of `shape`, whose axes of size 1 are repeated.
function spread(shape, whole) {
  return indices(whole, strides(shape).map((stride, axis) => (shape[axis] === 1 ? 0 : stride)));
}

// For each place in `shape`, the sum of its coordinates times `steps`.
function indices(shape, steps) {
  const own = strides(shape);
  return new Int32Array(size(shape)).map((_, i) =>
    steps.reduce((sum, step, axis) => sum + step * (Math.floor(i / own[axis]) % shape[axis]), 0),
  );
}

const size = (shape) => shape.reduce((count, n) => count * n, 1);
const strides = (shape) => shape.map((_, axis) => size(shape.slice(axis + 1)));
const zeros = (shape) => ({ shape, data: new Float32Array(size(shape)) });

// The first of the items with the highest score.
const greatest = (items, score) => items.reduce((best, item) => (score(item) > score(best) ? item : best), items[0]);

// The reverse of `packed` in standalone.py.
async function unpack(tree, base64) {
  const text = atob(base64);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const inflating = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const byByte = new Uint8Array(await new Response(inflating).arrayBuffer());
  const count = byByte.length / 4;
  const bytes = new Uint8Array(byByte.length);
  for (let byte = 0; byte < 4; byte++) {
    for (let i = 0; i < count; i++) bytes[4 * i + byte] = byByte[byte * count + i];
  }
  const numbers = new Float32Array(bytes.buffer);
  return JSON.parse(tree, (_, entry) =>
    entry?.dtype ? { shape: entry.shape, data: numbers.subarray(entry.start, entry.start + size(entry.shape)) } : entry,
  );
}
