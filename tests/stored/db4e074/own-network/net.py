import keras


def small(input_shape, actions):
    layers = [keras.layers.Flatten(), keras.layers.Dense(4, activation="tanh"), keras.layers.Dense(actions)]
    return keras.Sequential([keras.Input(input_shape), *layers])
