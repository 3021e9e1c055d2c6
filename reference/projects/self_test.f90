! podium builds and runs this program to see whether a Fortran toolchain works. For a toolchain with
! MPI, podium first removes each "!MPI" at the start of a line.
program self_test
!MPI    use mpi
    implicit none
    integer :: answer, rank, step
!MPI    integer :: error

    answer = 0
    rank = 0
!MPI    call MPI_Init(error)
!MPI    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    !$omp parallel do reduction(+:answer)
    do step = 1, 42
        answer = answer + 1
    end do
!MPI    call MPI_Finalize(error)
    if (rank == 0) print '(a, i0)', 'Result: ', answer
end program self_test
