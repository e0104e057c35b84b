from dqn_games.support.threads import one_blas_thread  # noqa: F401 MOVED
